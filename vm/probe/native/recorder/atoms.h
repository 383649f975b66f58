/* Writes the values that have no shadow, and masks the secret ones. ../../plugins/recording/kinds.py is the model. */
#pragma once

#include "heap.h"

/* `words` is a tuple of what makes a name secret, and `masked` the set of the strings that have been found under one. */
int atoms_init(PyObject *words, PyObject *masked);

bool is_short_integer(PyObject *value);

static inline bool is_atom(PyObject *value)
{
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyUnicode_Type || type == &PyBytes_Type)
        return string_length(value) <= LONGEST_TEXT;
    if (type == &PyLong_Type)
        return is_short_integer(value);
    return value == Py_None || type == &PyBool_Type || type == &PyFloat_Type;
}

/* False for anything but a `str`. */
bool is_secret_name(PyObject *name);
/* For a value under a secret name. From now on an equal string is masked under any name. */
void note_secret(PyObject *value);
/* Whether any string has been noted as a secret. */
bool has_secrets(void);

/* A `str` in quotes, and without them. A lone surrogate is replaced. */
void put_string(Text *text, PyObject *string);
void put_characters(Text *text, PyObject *string);
void put_atom(Text *text, PyObject *value, bool is_secret);
