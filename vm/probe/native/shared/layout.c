#include "dicts.h"

Layout layout;

static PyObject *back_name;

int frame_is_called_by(PyObject *frame, PyObject *caller)
{
    if (frame_words(frame)[layout.previous] == (uintptr_t)frame_words(caller))
        return 1;
    /* The interpreter has frames of its own between some calls, which `f_back` passes over. */
    PyObject *back = PyObject_GetAttr(frame, back_name);
    return discard(back) < 0 ? -1 : back == caller;
}

/* Gives the address only, for what the owner keeps alive. */
static PyObject *peek_attribute(PyObject *owner, const char *name)
{
    PyObject *found = PyObject_GetAttrString(owner, name);
    Py_XDECREF(found);
    return found;
}

static long number_attribute(PyObject *owner, const char *name)
{
    PyObject *found = PyObject_GetAttrString(owner, name);
    long number = found ? PyLong_AsLong(found) : -1;
    Py_XDECREF(found);
    return number;
}

/* ../../layout.py has tested the way to the interpreter's frame, and its slots. */
static bool frames_match(PyObject *frame)
{
    if (frame_code(frame) != peek_attribute(frame, "f_code")
        || frame_globals(frame) != peek_attribute(frame, "f_globals"))
        return false;
    layout.bytecode = number_attribute((PyObject *)Py_TYPE(frame_code(frame)), "__basicsize__");
    return frame_offset(frame) == number_attribute(frame, "f_lasti");
}

static bool containers_match(void)
{
    layout.tuple_items = number_attribute((PyObject *)&PyTuple_Type, "__basicsize__");
    PyObject *sample = Py_BuildValue("([O]O)", Py_True, Py_False);
    if (!sample)
        return false;
    bool matches = tuple_items(sample)[1] == Py_False && list_items(PyTuple_GetItem(sample, 0))[0] == Py_True;
    Py_DECREF(sample);
    return matches;
}

/* Whether dicts.h finds in a small dict, whose keys are strings, what the interpreter does. */
static bool dict_matches(PyObject *dict)
{
    enum { MOST = 64 };
    PyObject *pairs[MOST];
    size_t count = 0;
    bool is_shared = ((Dict *)dict)->values;
    for (Py_ssize_t place = 0; count < MOST && PyDict_Next(dict, &place, &pairs[count], &pairs[count + 1]); count += 2)
        if (string_hash(pairs[count]) != PyObject_Hash(pairs[count])
            || (!is_shared && !(dict_place(dict, pairs[count]) && *dict_place(dict, pairs[count]) == pairs[count + 1])))
            return false;
    return dict_length(dict) == PyDict_Size(dict) && dict_begins_with(dict, pairs, count);
}

static bool dicts_match(void)
{
    PyObject *class = PyObject_CallFunction((PyObject *)&PyType_Type, "s(){}", "Sample");
    PyObject *sample = class ? PyObject_CallNoArgs(class) : NULL;
    bool is_filled = sample && PyObject_SetAttrString(sample, "first", Py_True) == 0
                     && PyObject_SetAttrString(sample, "second", Py_False) == 0;
    PyObject *dict = is_filled ? peek_attribute(sample, "__dict__") : NULL;
    bool matches = dict && PyType_GetFlags((PyTypeObject *)class) & MANAGED_DICT_FLAG && managed_dict(sample) == dict
                   && dict_matches(dict) && dict_matches(PyEval_GetBuiltins());
    Py_XDECREF(sample);
    Py_XDECREF(class);
    return matches;
}

int layout_choose(void)
{
    unsigned minor = Py_Version >> 16 & 0xFF;
    if (minor == 11)
        layout = (Layout){.code = 4, .previous = 6, .globals = 1, .first_slot = 9};
    else
        layout = (Layout){.code = 0, .previous = 1, .globals = 3, .first_slot = minor >= 14 ? 10 : 9};
    layout.has_values_header = minor >= 13;
    if (!back_name && !(back_name = PyUnicode_InternFromString("f_back")))
        return -1;
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    if (sizeof(void *) == 8 && minor <= 15 && frame && frames_match(frame) && containers_match() && dicts_match())
        return 0;
    PyErr_SetString(PyExc_ImportError, "this build of Python lays its objects out in an unknown way");
    return -1;
}
