#include "kinds.h"

#include "dicts.h"

#include <math.h>

enum { MOST_SECRET_NAMES = 10000 };
static const long long EXACT_INTEGERS = 1LL << 53;

int kinds_init(Kinds *kinds, PyObject *host)
{
    bool is_ready = (kinds->source = PyObject_GetAttrString(host, "kinds"))
                    && (kinds->secrets = PyObject_GetAttrString(kinds->source, "secrets"))
                    && (kinds->secret_names = PyDict_New());
    return is_ready ? 0 : -1;
}

static void release_kind(void *kind)
{
    Py_XDECREF(((Kind *)kind)->source);
    free(kind);
}

void kinds_clear(Kinds *kinds)
{
    table_clear(&kinds->of_types, release_kind);
    table_clear(&kinds->exception_heads, free);
    Py_CLEAR(kinds->secret_names);
    Py_CLEAR(kinds->secrets);
    Py_CLEAR(kinds->source);
}

/* The value goes in a tuple of its own, because a lone tuple would be taken for the list of arguments. */
static int ask(Kinds *kinds, const char *method, PyObject *value, Kind *kind)
{
    int how, has_pairs;
    PyObject *label, *reader, *source = PyObject_CallMethod(kinds->source, method, "(O)", value);
    if (!source || !PyArg_ParseTuple(source, "iSpO", &how, &label, &has_pairs, &reader)) {
        Py_XDECREF(source);
        return -1;
    }
    *kind = (Kind){.how = how, .has_pairs = has_pairs};
    if (how == ATOM) {
        Py_DECREF(source);
        return 0;
    }
    kind->has_managed_dict = how == INSTANCE && PyType_GetFlags(Py_TYPE(value)) & MANAGED_DICT_FLAG;
    kind->source = source;
    kind->label = label;
    kind->reader = reader;
    if (how != CUSTOM || witness_plan(&kind->plan, value, label) == 0)
        return 0;
    Py_CLEAR(kind->source);
    return -1;
}

static Kind *learn_type(Kinds *kinds, PyObject *value)
{
    PyTypeObject *type = Py_TYPE(value);
    Kind *kind = allocate_zeroed(sizeof(Kind));
    if (kind && (ask(kinds, "of_type", value, kind) < 0 || table_set(&kinds->of_types, (uintptr_t)type, kind) < 0)) {
        release_kind(kind);
        return NULL;
    }
    return kind;
}

int kind_of(Kinds *kinds, PyObject *value, Kind *kind)
{
    if (PyLong_CheckExact(value) || (PyUnicode_CheckExact(value) && PyUnicode_GetLength(value) <= LONGEST_ATOM)
        || (PyBytes_CheckExact(value) && Py_SIZE(value) <= LONGEST_ATOM)) {
        *kind = (Kind){.how = ATOM};
        return 0;
    }
    Kind *known = table_get(&kinds->of_types, (uintptr_t)Py_TYPE(value));
    if (!known && !(known = learn_type(kinds, value)))
        return -1;
    if (known->how == ASK) {
        int status = ask(kinds, "of_value", value, kind);
        kind->is_asked = true;
        return status;
    }
    *kind = *known;
    Py_XINCREF(kind->source);
    return 0;
}

bool is_surely_object(PyObject *value, const Kind *last_kind)
{
    /* Python keeps classes and modules alive, and never changes its mind about one. */
    if (last_kind->plan.evidence != NAMES)
        return last_kind->plan.evidence == NAMESPACE;
    PyObject *const *function = (PyObject **)value, *closure = function[FUNCTION_CLOSURE];
    PyObject *defaults = function[FUNCTION_DEFAULTS], *name = function[FUNCTION_QUALNAME];
    return (closure && PyTuple_CheckExact(closure) && Py_SIZE(closure))
           || (defaults && PyTuple_CheckExact(defaults) && Py_SIZE(defaults))
           || (PyUnicode_CheckExact(name) && PyUnicode_FindChar(name, '<', 0, PY_SSIZE_T_MAX, 1) >= 0);
}

int is_secret_name(Kinds *kinds, PyObject *name)
{
    PyObject *known = PyDict_GetItem(kinds->secret_names, name);
    if (known)
        return known == Py_True;
    PyObject *answer = PyObject_CallMethod(kinds->source, "is_secret", "(O)", name);
    int is_secret = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (is_secret < 0 || PyUnicode_GetLength(name) >= LONGEST_TEXT)
        return is_secret;
    if (PyDict_Size(kinds->secret_names) > MOST_SECRET_NAMES)
        PyDict_Clear(kinds->secret_names);
    return PyDict_SetItem(kinds->secret_names, name, is_secret ? Py_True : Py_False) < 0 ? -1 : is_secret;
}

/* The next three give false, with no exception, for a value that is left to Python. */

static bool put_plain_integer(Text *text, PyObject *value)
{
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow || number < -EXACT_INTEGERS || number > EXACT_INTEGERS)
        return false;
    put_number(text, number);
    return true;
}

static bool put_plain_float(Text *text, PyObject *value)
{
    double number = PyFloat_AsDouble(value);
    char *digits = isfinite(number) ? PyOS_double_to_string(number, 'r', 0, Py_DTSF_ADD_DOT_0, NULL) : NULL;
    if (!digits) {
        PyErr_Clear();
        return false;
    }
    put(text, digits, strlen(digits));
    PyMem_Free(digits);
    return true;
}

static bool put_plain_string(Text *text, Kinds *kinds, PyObject *value)
{
    bool is_plain = PyUnicode_GetLength(value) <= LONGEST_TEXT
                    && (PySet_Size(kinds->secrets) == 0 || PySet_Contains(kinds->secrets, value) == 0);
    /* A copy, because the string's own UTF-8 would stay with it, and show in `sys.getsizeof`. */
    PyObject *encoded = is_plain ? PyUnicode_AsUTF8String(value) : NULL;
    if (!encoded) {
        PyErr_Clear();
        return false;
    }
    put_quoted(text, PyBytes_AsString(encoded), Py_SIZE(encoded));
    Py_DECREF(encoded);
    return true;
}

int put_atom(Text *text, Kinds *kinds, PyObject *value, bool is_secret)
{
    if (PyLong_CheckExact(value)      ? put_plain_integer(text, value)
        : PyUnicode_CheckExact(value) ? !is_secret && put_plain_string(text, kinds, value)
                                      : PyFloat_CheckExact(value) && put_plain_float(text, value))
        return 0;
    if (value == Py_None)
        PUT(text, "null");
    else if (value == Py_True)
        PUT(text, "true");
    else if (value == Py_False)
        PUT(text, "false");
    else
        return put_result(
            text, PyObject_CallMethod(kinds->source, "atom", "OO", value, is_secret ? Py_True : Py_False));
    return 0;
}

/* The exception's only argument, if that is its message and nothing in it can be masked. Otherwise NULL. */
static PyObject *plain_message(Kinds *kinds, PyObject *error)
{
    if (PyType_GetSlot(Py_TYPE(error), Py_tp_str) != PyType_GetSlot((PyTypeObject *)PyExc_BaseException, Py_tp_str)
        || PySet_Size(kinds->secrets))
        return NULL;
    PyObject *arguments = ((PyObject **)error)[EXCEPTION_ARGS];
    bool is_single = arguments && PyTuple_CheckExact(arguments) && Py_SIZE(arguments) == 1;
    return is_single && PyUnicode_CheckExact(tuple_items(arguments)[0]) ? tuple_items(arguments)[0] : NULL;
}

static int learn_exception_head(Kinds *kinds, PyTypeObject *class, const char *field)
{
    static const char KEY[] = ",\"message\":";
    const char *key = strstr(field, KEY);
    char *head = key ? strndup(field, key - field + sizeof KEY - 1) : NULL;
    if (!head || table_set(&kinds->exception_heads, (uintptr_t)class, head) == 0)
        return 0;
    free(head);
    return -1;
}

int put_exception(Text *text, Kinds *kinds, PyObject *host, PyObject *error)
{
    PyTypeObject *class = Py_TYPE(error);
    const char *head = table_get(&kinds->exception_heads, (uintptr_t)class);
    PyObject *message = head ? plain_message(kinds, error) : NULL;
    if (message) {
        size_t start = text->length;
        put(text, head, strlen(head));
        if (put_plain_string(text, kinds, message)) {
            PUT(text, "}");
            return 0;
        }
        text->length = start;
    }
    PyObject *field = PyObject_CallMethod(host, "exception", "(O)", error);
    if (field && !head && PyBytes_Check(field) && learn_exception_head(kinds, class, PyBytes_AsString(field)) < 0)
        Py_CLEAR(field);
    return put_result(text, field);
}

int put_unknown(Text *text, Kinds *kinds, PyObject *value)
{
    return put_result(text, PyObject_CallMethod(kinds->source, "unknown", "(O)", value));
}
