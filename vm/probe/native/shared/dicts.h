/* Looks into dicts without a call to the interpreter, which would be most of the cost of a scan. */
#pragma once

#include "layout.h"

/* As in CPython's `pycore_dict.h`. After the indices come the entries: key and value, or else hash, key and value. */
typedef struct {
    Py_ssize_t references;
    uint8_t log2_size, log2_index_bytes, has_only_strings;
    uint32_t version;
    Py_ssize_t usable, entry_count;
    char indices[];
} DictKeys;

typedef struct {
    PyObject_HEAD
    Py_ssize_t length;
    uint64_t version;
    DictKeys *keys;
    /* NULL unless the keys are shared with other instances of a class. */
    uint8_t *values;
} Dict;

/* In words. Nearly every instance of a class written in Python has its dict at this place. */
enum { MANAGED_DICT = -3, STRING_HASH = 3 };
enum { MANAGED_DICT_FLAG = 1 << 4 };

static inline Py_ssize_t dict_length(PyObject *dict)
{
    return ((Dict *)dict)->length;
}

static inline PyObject **dict_entries(const DictKeys *keys)
{
    return (PyObject **)(keys->indices + ((size_t)1 << keys->log2_index_bytes));
}

/* For a class with MANAGED_DICT_FLAG. NULL while the attributes are stored without a dict. */
static inline PyObject *managed_dict(PyObject *instance)
{
    uintptr_t word = ((uintptr_t *)instance)[MANAGED_DICT];
    return word & 1 ? NULL : (PyObject *)word;
}

ALWAYS_INLINE bool shared_dict_begins_with(const Dict *dict, PyObject *const *pairs, size_t count)
{
    PyObject **entries = dict_entries(dict->keys), **values = (PyObject **)dict->values;
    /* The order of insertion runs backwards before the values, or from 3.13 forwards after them. */
    const uint8_t *order = dict->values - 3;
    ptrdiff_t step = -1;
    if (layout.has_values_header) {
        order = (uint8_t *)(++values + dict->values[0]);
        step = 1;
    }
    for (PyObject *const *end = pairs + count; pairs < end; pairs += 2, order += step)
        if (entries[2 * *order] != pairs[0] || values[*order] != pairs[1])
            return false;
    return true;
}

/* Whether its first keys and values are the `count` objects in `pairs`. It must have at least that many. */
ALWAYS_INLINE bool dict_begins_with(PyObject *object, PyObject *const *pairs, size_t count)
{
    const Dict *dict = (Dict *)object;
    if (dict->values)
        return shared_dict_begins_with(dict, pairs, count);
    if (dict->keys->has_only_strings && dict->keys->entry_count == dict->length)
        return same_addresses(dict_entries(dict->keys), pairs, count);
    size_t width = dict->keys->has_only_strings ? 2 : 3;
    PyObject **entry = dict_entries(dict->keys) + width - 2;
    for (PyObject *const *end = pairs + count; pairs < end; entry += width) {
        if (LIKELY(entry[0] == pairs[0] && entry[1] == pairs[1]))
            pairs += 2;
        else if (entry[1]) /* Otherwise it is the gap that a deletion left. */
            return false;
    }
    return true;
}

static inline Py_hash_t string_hash(PyObject *string)
{
    return ((Py_hash_t *)string)[STRING_HASH];
}

/* Where a hashed `str` has its value, by CPython's order of probing. NULL if only the interpreter can tell. */
static inline PyObject *const *dict_place(PyObject *object, PyObject *name)
{
    static PyObject *const ABSENT = NULL;
    const Dict *dict = (Dict *)object;
    const DictKeys *keys = dict->keys;
    if (UNLIKELY(dict->values || !keys->has_only_strings || keys->log2_size > 15))
        return NULL;
    PyObject **entries = dict_entries(keys);
    size_t mask = ((size_t)1 << keys->log2_size) - 1, perturbation = string_hash(name);
    for (size_t slot = perturbation & mask;; slot = (slot * 5 + (perturbation >>= 5) + 1) & mask) {
        int index = keys->log2_size < 8 ? ((int8_t *)keys->indices)[slot] : ((int16_t *)keys->indices)[slot];
        if (index == -1)
            return &ABSENT;
        if (index >= 0 && entries[2 * index] == name)
            return &entries[2 * index + 1];
        if (index >= 0 && string_hash(entries[2 * index]) == string_hash(name))
            return NULL;
    }
}

/* The last answer of `dict_place`. CPython numbers the keys of busy globals, and drops the number at any change. */
typedef struct {
    DictKeys *keys;
    uint32_t version;
    PyObject *const *place;
} DictHint;

static inline PyObject *const *dict_place_with_hint(PyObject *dict, PyObject *name, DictHint *hint)
{
    DictKeys *keys = ((Dict *)dict)->keys;
    if (UNLIKELY(keys != hint->keys || keys->version != hint->version || !hint->version))
        *hint = (DictHint){keys, keys->version, dict_place(dict, name)};
    return hint->place;
}
