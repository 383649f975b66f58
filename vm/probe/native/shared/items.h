/* Reads the first items of built-in containers and instances from memory.
 *
 * Nothing here allocates or calls the interpreter, so no code of the program can run, and an instance that keeps its
 * attributes without a dict is not given one. Each reader fills `out` with borrowed references, `room` at most, and
 * gives their number. A mapping gives keys and values in turn.
 */
#pragma once

#include "dicts.h"

/* In words, within a class. */
enum { TYPE_SIZE = 4, TYPE_DEALLOC = 6, TYPE_HASH = 15, TYPE_STR = 17, TYPE_SET_ATTRIBUTE = 19, TYPE_FLAGS = 21 };
enum { TYPE_TRAVERSE = 23, TYPE_WEAK_LIST = 26, TYPE_DICT = 33 };
enum { TYPE_GETTER = 34, TYPE_DICT_OFFSET = 36, TYPE_ALLOC = 38, TYPE_FREE = 40 };
/* In words, within other objects. */
enum { MODULE_DICT = 2, SET_LENGTH = 3, DEQUE_LIMIT = 8, DEFAULT_FACTORY = sizeof(Dict) / sizeof(void *) };

static inline uintptr_t word_of(const void *object, ptrdiff_t place)
{
    return ((const uintptr_t *)object)[place];
}

static inline unsigned long flags_of(PyObject *object)
{
    return word_of(Py_TYPE(object), TYPE_FLAGS);
}

/* After `layout_choose`. Raises ImportError if the readers are wrong for this interpreter. */
int item_layout_choose(void);

/* These two give up early in a large table that has been nearly emptied. */
size_t read_dict(PyObject *dict, PyObject **out, size_t room);
size_t read_set(PyObject *set, PyObject **out, size_t room);
size_t read_ordered_dict(PyObject *dict, PyObject **out, size_t room);
size_t read_deque(PyObject *deque, PyObject **out, size_t room);
/* The attributes that are not in slots. Adds how many there are to `*length`. */
size_t read_attributes(PyObject *instance, PyObject **out, size_t room, Py_ssize_t *length);
/* Its `__dict__`, or NULL while it has none. */
PyObject *existing_dict(PyObject *instance);

/* The key and value of the entry at this index, deleted entries counted. Not for a dict with shared keys. */
static inline PyObject **dict_entry(PyObject *dict, Py_ssize_t index)
{
    const DictKeys *keys = ((Dict *)dict)->keys;
    return keys->has_only_strings ? dict_entries(keys) + 2 * index : dict_entries(keys) + 3 * index + 1;
}

/* The index of the entry whose key is this very object, or -1. Not for a dict with shared keys. */
Py_ssize_t dict_index_of(PyObject *dict, PyObject *key, Py_hash_t hash);

extern size_t ascii_header_size;

/* The characters of an exact `str` that is all ASCII, or else NULL. */
static inline const char *ascii_of(PyObject *string)
{
    enum { STATE = 32, COMPACT_AND_ASCII = 3 << 5 };
    bool is_ascii = (((uint8_t *)string)[STATE] & COMPACT_AND_ASCII) == COMPACT_AND_ASCII;
    return is_ascii ? (char *)string + ascii_header_size : NULL;
}

/* Of a `str`, in characters. */
static inline Py_ssize_t string_length(PyObject *string)
{
    return ((PyVarObject *)string)->ob_size;
}
