/* Reads an object's first items, without running any of the program's code. */
#pragma once

#include "dicts.h"
#include "heap.h"

enum { MOST_VALUES = 2 * MOST_ITEMS };

typedef struct {
    Py_ssize_t length;
    /* Keys and values in turn, for pairs. They are borrowed, and good only until Python next runs. */
    PyObject **values;
    size_t count;
    PyObject *label;
    /* What a reader in Python gave, or NULL. The caller releases it. */
    PyObject *source;
    /* What vouches for that, or NULL. The caller frees it. */
    Witness *witness;
    PyObject *space[MOST_VALUES];
} Reading;

int read_object(Reading *reading, const Kind *kind, PyObject *value);

ALWAYS_INLINE bool array_is_unchanged(const Contents *old, PyObject *const *values, Py_ssize_t length)
{
    return length == old->length && same_addresses(values, old->addresses, old->count);
}

/* False too if only `read_object` can tell. Runs no Python. */
ALWAYS_INLINE bool holds_same_addresses(const Contents *old, const Kind *kind, PyObject *value)
{
    if (kind->how == LIST)
        return array_is_unchanged(old, list_items(value), Py_SIZE(value));
    PyObject *dict = kind->has_managed_dict ? managed_dict(value) : kind->how == DICT ? value : NULL;
    if (dict)
        return dict_length(dict) == old->length && dict_begins_with(dict, old->addresses, old->count);
    if (kind->how == TUPLE)
        return array_is_unchanged(old, tuple_items(value), Py_SIZE(value));
    if (old->witness)
        return witness_holds(old->witness, &kind->plan, value);
    return kind->how == CELL && array_is_unchanged(old, cell_contents(value), *cell_contents(value) != NULL);
}
