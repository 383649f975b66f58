#include "items.h"

/* How many places of a hash table are looked at. Without a limit, emptying a large one would take quadratic time. */
enum { MOST_PLACES = 4096 };
enum { INLINE_VALUES_FLAG = 1 << 2, OLD_MANAGED_VALUES = -4, DEQUE_BLOCK = 64 };

size_t ascii_header_size;
static unsigned minor_version;
/* In words, within a class: the keys that its instances share. */
static size_t shared_keys_place;

/* The order of insertion runs backwards before the values, or from 3.13 forwards after them. */
static size_t read_shared(const DictKeys *keys, const uint8_t *store, PyObject **out, size_t room)
{
    PyObject **entries = dict_entries(keys), **values = (PyObject **)store + layout.has_values_header;
    const uint8_t *order = layout.has_values_header ? (uint8_t *)(values + store[0]) : store - 3;
    ptrdiff_t step = layout.has_values_header ? 1 : -1;
    size_t count = 0, wanted = 2 * store[layout.has_values_header ? 1 : -2];
    for (size_t read = 0; read < wanted && count < room; read += 2, order += step) {
        out[count] = entries[2 * *order];
        out[count + 1] = values[*order];
        count += values[*order] ? 2 : 0;
    }
    return count;
}

size_t read_dict(PyObject *object, PyObject **out, size_t room)
{
    const Dict *dict = (Dict *)object;
    if (dict->values)
        return read_shared(dict->keys, dict->values, out, room);
    size_t count = 0, width = dict->keys->has_only_strings ? 2 : 3;
    PyObject **entry = dict_entry(object, 0);
    PyObject **end = entry + width * (dict->keys->entry_count < MOST_PLACES ? dict->keys->entry_count : MOST_PLACES);
    for (; entry < end && count < room; entry += width) {
        out[count] = entry[0];
        out[count + 1] = entry[1];
        count += entry[1] ? 2 : 0;
    }
    return count;
}

Py_ssize_t dict_index_of(PyObject *dict, PyObject *key, Py_hash_t hash)
{
    const DictKeys *keys = ((Dict *)dict)->keys;
    size_t mask = ((size_t)1 << keys->log2_size) - 1, perturbation = hash;
    for (size_t slot = perturbation & mask;; slot = (slot * 5 + (perturbation >>= 5) + 1) & mask) {
        Py_ssize_t index = keys->log2_size < 8    ? ((int8_t *)keys->indices)[slot]
                           : keys->log2_size < 16 ? ((int16_t *)keys->indices)[slot]
                           : keys->log2_size < 32 ? ((int32_t *)keys->indices)[slot]
                                                  : ((int64_t *)keys->indices)[slot];
        if (index == -1 || (index >= 0 && dict_entry(dict, index)[0] == key))
            return index;
    }
}

size_t read_ordered_dict(PyObject *dict, PyObject **out, size_t room)
{
    typedef struct Node {
        PyObject *key;
        Py_hash_t hash;
        struct Node *next;
    } Node;
    size_t count = 0;
    for (Node *node = *(Node **)((Dict *)dict + 1); node && count < room; node = node->next) {
        Py_ssize_t index = ((Dict *)dict)->values ? -1 : dict_index_of(dict, node->key, node->hash);
        if (index < 0) /* It was changed through `dict`'s own methods. */
            return read_dict(dict, out, room);
        out[count++] = node->key;
        out[count++] = dict_entry(dict, index)[1];
    }
    return count;
}

size_t read_set(PyObject *object, PyObject **out, size_t room)
{
    const struct {
        PyObject_HEAD
        Py_ssize_t filled, length, mask;
        struct {
            PyObject *key;
            Py_hash_t hash;
        } *table;
    } *set = (void *)object;
    size_t count = 0, wanted = (size_t)set->length < room ? (size_t)set->length : room;
    for (Py_ssize_t index = 0; index <= set->mask && index < MOST_PLACES && count < wanted; index++) {
        out[count] = set->table[index].key;
        count += set->table[index].key && set->table[index].hash != -1;
    }
    return count;
}

size_t read_deque(PyObject *object, PyObject **out, size_t room)
{
    typedef struct Block {
        struct Block *left;
        PyObject *items[DEQUE_BLOCK];
        struct Block *right;
    } Block;
    const struct {
        PyObject_VAR_HEAD
        Block *first, *last;
        Py_ssize_t start;
    } *deque = (void *)object;
    size_t count = (size_t)Py_SIZE(object) < room ? (size_t)Py_SIZE(object) : room, index = deque->start;
    const Block *block = deque->first;
    for (size_t read = 0; read < count; read++, index++) {
        if (index == DEQUE_BLOCK)
            block = block->right, index = 0;
        out[read] = block->items[index];
    }
    return count;
}

PyObject *existing_dict(PyObject *instance)
{
    if (flags_of(instance) & MANAGED_DICT_FLAG)
        return managed_dict(instance);
    intptr_t offset = word_of(Py_TYPE(instance), TYPE_DICT_OFFSET);
    return offset > 0 ? *(PyObject **)((char *)instance + offset) : NULL;
}

/* Where an instance without a dict has its attributes' values, or NULL. */
static const uint8_t *inline_values(PyObject *instance)
{
    if (!(flags_of(instance) & MANAGED_DICT_FLAG))
        return NULL;
    if (minor_version == 11)
        return (uint8_t *)word_of(instance, OLD_MANAGED_VALUES);
    if (minor_version == 12)
        return word_of(instance, MANAGED_DICT) & 1 ? (uint8_t *)word_of(instance, MANAGED_DICT) + 1 : NULL;
    enum { IS_VALID = 3 };
    const uint8_t *store = (uint8_t *)instance + word_of(Py_TYPE(instance), TYPE_SIZE);
    return flags_of(instance) & INLINE_VALUES_FLAG && store[IS_VALID] ? store : NULL;
}

size_t read_attributes(PyObject *instance, PyObject **out, size_t room, Py_ssize_t *length)
{
    PyObject *dict = existing_dict(instance);
    if (dict) {
        *length += dict_length(dict);
        return read_dict(dict, out, room);
    }
    const uint8_t *store = inline_values(instance);
    size_t count = store ? read_shared((DictKeys *)word_of(Py_TYPE(instance), shared_keys_place), store, out, room) : 0;
    *length += count / 2;
    return count;
}

/* Makes a sample of each kind, in which True is followed by False. */
static const char SAMPLES[] = "class Sample: pass\n"
                              "inline, other, ordered = Sample(), Sample(), OrderedDict(b=False, a=True)\n"
                              "inline.a = other.a = True; inline.b = other.b = False; ordered.move_to_end('b')\n"
                              "samples = inline, vars(other), ordered, deque([0, True, False], 2), {1, 0}, 'ascii'\n"
                              "samples += (defaultdict(list),)";

static PyObject *make_samples(void)
{
    PyObject *module = PyImport_ImportModule("_collections");
    PyObject *names = module ? PyDict_Copy(PyModule_GetDict(module)) : NULL;
    PyObject *code = names ? Py_CompileString(SAMPLES, "<langdebug>", Py_file_input) : NULL;
    bool has_run = code && PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins()) == 0
                   && discard(PyEval_EvalCode(code, names, names)) == 0;
    PyObject *samples = has_run ? Py_XNewRef(PyDict_GetItemString(names, "samples")) : NULL;
    Py_XDECREF(code);
    Py_XDECREF(names);
    Py_XDECREF(module);
    return samples;
}

static bool samples_match(PyObject **sample)
{
    PyObject *out[4];
    Py_ssize_t length = 0;
    PyTypeObject *class = Py_TYPE(sample[0]);
    size_t class_words = word_of(&PyType_Type, TYPE_SIZE) / sizeof(void *);
    for (shared_keys_place = 0; word_of(class, shared_keys_place) != (uintptr_t)((Dict *)sample[1])->keys;)
        if (++shared_keys_place == class_words)
            return false;
    return word_of(class, TYPE_FLAGS) == PyType_GetFlags(class)
           && word_of(class, TYPE_FREE) == (uintptr_t)PyType_GetSlot(class, Py_tp_free)
           && read_attributes(sample[0], out, 4, &length) == 4 && out[1] == Py_True && out[3] == Py_False
           && read_ordered_dict(sample[2], out, 4) == 4 && out[1] == Py_True && out[3] == Py_False
           && word_of(sample[3], DEQUE_LIMIT) == 2 && read_deque(sample[3], out, 4) == 2 && out[1] == Py_False
           && word_of(sample[4], SET_LENGTH) == 2 && read_set(sample[4], out, 4) == 2 && PyLong_AsLong(out[1]) == 1
           && ascii_of(sample[5]) && !strcmp(ascii_of(sample[5]), "ascii")
           && word_of(sample[6], DEFAULT_FACTORY) == (uintptr_t)&PyList_Type;
}

int item_layout_choose(void)
{
    minor_version = Py_Version >> 16 & 0xFF;
    ascii_header_size = minor_version == 11 ? 48 : 40;
    PyObject *samples = make_samples();
    if (!samples)
        return -1;
    bool matches = samples_match(tuple_items(samples));
    Py_DECREF(samples);
    if (!matches)
        PyErr_SetString(PyExc_ImportError, "this build of Python lays its containers out in an unknown way");
    return matches ? 0 : -1;
}
