#include "reading.h"

static void read_array(Reading *reading, PyObject **values, Py_ssize_t length)
{
    reading->length = length;
    reading->values = values;
    reading->count = length < MOST_ITEMS ? length : MOST_ITEMS;
}

static void read_dict(Reading *reading, PyObject *dict)
{
    PyObject **space = reading->values = reading->space;
    Py_ssize_t place = 0, length = reading->length = PyDict_Size(dict);
    size_t count = 0, wanted = length < MOST_ITEMS ? 2 * length : MOST_VALUES;
    while (count < wanted && PyDict_Next(dict, &place, &space[count], &space[count + 1]))
        count += 2;
    reading->count = count;
}

static int read_instance(Reading *reading, PyObject *value)
{
    PyObject *dict = PyObject_GenericGetDict(value, NULL);
    if (!dict)
        return -1;
    read_dict(reading, dict);
    Py_DECREF(dict);
    return 0;
}

static int read_by_python(Reading *reading, PyObject *reader, PyObject *value)
{
    PyObject *values, *label, *source = PyObject_CallFunctionObjArgs(reader, value, NULL);
    if (!source || !PyArg_ParseTuple(source, "nO!O", &reading->length, &PyList_Type, &values, &label)) {
        Py_XDECREF(source);
        return -1;
    }
    reading->source = source;
    reading->values = list_items(values);
    reading->count = Py_SIZE(values) < MOST_VALUES ? Py_SIZE(values) : MOST_VALUES;
    if (PyBytes_Check(label) && Py_SIZE(label))
        reading->label = label;
    return 0;
}

static int read_with_witness(Reading *reading, const Kind *kind, PyObject *value)
{
    Witness *witness = witness_take(&kind->plan, value);
    int status = read_by_python(reading, kind->reader, value);
    /* Another thread may have changed the object while it was being read. */
    if (status == 0 && witness && witness_holds(witness, &kind->plan, value)
        && witness_covers(witness, &kind->plan, reading->values, reading->count))
        reading->witness = witness;
    else
        witness_free(witness);
    return status;
}

int read_object(Reading *reading, const Kind *kind, PyObject *value)
{
    reading->label = kind->label;
    reading->source = NULL;
    reading->witness = NULL;
    switch (kind->how) {
    case LIST:
        read_array(reading, list_items(value), Py_SIZE(value));
        return 0;
    case TUPLE:
        read_array(reading, tuple_items(value), Py_SIZE(value));
        return 0;
    case CELL:
        read_array(reading, cell_contents(value), *cell_contents(value) != NULL);
        return 0;
    case DICT:
        read_dict(reading, value);
        return 0;
    case INSTANCE:
        return read_instance(reading, value);
    default:
        return read_with_witness(reading, kind, value);
    }
}
