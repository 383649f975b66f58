/* A guard tells whether objects still hold what they held when they were added to it.
 *
 * It does what ../../plugins/watches/guard.py does. Each check keeps the objects that it expects alive, so that an
 * equal address means the same object. The first checks, up to a small cost, are quick ones, which the sentry makes at
 * every event. The rest are bulk ones, which it makes as often as it can afford.
 */
#pragma once

#include "observer.h"

typedef enum { VARIABLE, ENTRY, INDEX, GETTER, INSTANCE, SIZE, ITEMS, PAIRS, REFERENTS, BYTES } CheckKind;

typedef struct {
    CheckKind kind;
    PyObject *holder;
    /* The holder's class, where the check depends on it. */
    PyObject *class;
    /* A dict's key, or a descriptor. */
    PyObject *key;
    /* NULL for what is absent. */
    PyObject *expected;
    /* An index, a length, or a hash of a buffer's shape. */
    Py_ssize_t number;
    /* The descriptor's `tp_descr_get`, or the holder's `tp_traverse`. */
    void *function;
    DictHint hint;
    /* The size of the table in which the hint found the key. Zero if the key was absent. */
    uint8_t log2_size;
    /* For an instance's dict: the keys that it shares with other instances, among which the key is at `number`. */
    DictKeys *shared_keys;
    /* What a container held, in order. */
    Vector parts;
} Check;

typedef struct {
    PyObject_HEAD
    Vector quick, bulk;
    size_t quick_cost;
    /* Python functions for what C cannot compare. Only `holds` calls them, so the sentry has to report to get there. */
    Vector tests;
} Guard;

extern PyType_Spec guard_spec;
extern PyTypeObject *guard_type;

bool check_holds_slowly(Check *check);

static inline PyObject *shared_value(const Dict *dict, Py_ssize_t index)
{
    return ((PyObject **)dict->values)[layout.has_values_header + index];
}

/* Whether the last place of a key's value can be read again. Tables of one size and kind are laid out alike. */
ALWAYS_INLINE bool is_still_in_place(const Check *check, const Dict *dict)
{
    const DictKeys *keys = dict->keys;
    if (keys != check->hint.keys || !check->hint.place)
        return false;
    if (check->hint.version && keys->version == check->hint.version)
        return true;
    return check->log2_size && keys->log2_size == check->log2_size && keys->has_only_strings && !dict->values
           && check->hint.place[-1] == check->key;
}

PyObject *entry_now(Check *check);

/* The commonest kinds are compared in line. `running` is the frame whose event this is, or NULL for the innermost. */
ALWAYS_INLINE bool check_holds(Check *check, PyObject *running)
{
    PyObject *holder = check->holder;
    if (check->kind == ENTRY) {
        const Dict *dict = (Dict *)holder;
        if (dict->keys == check->shared_keys && dict->values)
            return shared_value(dict, check->number) == check->expected;
        return (is_still_in_place(check, dict) ? *check->hint.place : entry_now(check)) == check->expected;
    }
    /* Only a frame itself can rebind its variable, so the change is left for that frame's own next event. */
    if (check->kind == VARIABLE)
        return LIKELY(untagged(frame_slot(holder, check->number)) == check->expected)
               || (running ? running : (PyObject *)PyEval_GetFrame()) != holder;
    if (check->kind == INSTANCE)
        return (PyObject *)Py_TYPE(holder) == check->class && managed_dict(holder) == check->expected;
    return check_holds_slowly(check);
}

ALWAYS_INLINE bool checks_hold(const Vector *checks, PyObject *running)
{
    for (size_t index = 0; index < checks->count; index++)
        if (!check_holds(checks->items[index], running))
            return false;
    return true;
}

static inline bool guard_is_large(const Guard *guard)
{
    return guard->bulk.count || guard->tests.count;
}
