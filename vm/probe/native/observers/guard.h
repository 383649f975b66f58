/* A guard tells whether objects still hold what they held when they were added to it. It runs no Python code.
 *
 * It does what ../../plugins/watches/guard.py does. Each check keeps the objects that it expects alive, so that an equal
 * address means the same object. The first checks, up to a small cost, are quick ones, which the sentry makes at every
 * event. The rest are bulk ones, which it makes as often as it can afford.
 */
#pragma once

#include "observer.h"

typedef enum { VARIABLE, ENTRY, INDEX, GETTER, SIZE, ITEMS, PAIRS, REFERENTS, BYTES } CheckKind;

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
    /* What a container held, in order. */
    Vector parts;
} Check;

typedef struct {
    PyObject_HEAD
    Vector quick, bulk;
    size_t quick_cost;
    /* Whether some part can be compared only by Python. */
    bool needs_rereading;
} Guard;

extern PyType_Spec guard_spec;
extern PyTypeObject *guard_type;

/* `running` is the frame whose event this is, or NULL for the innermost one. */
bool check_holds(Check *check, PyObject *running);

ALWAYS_INLINE bool checks_hold(const Vector *checks, PyObject *running)
{
    for (size_t index = 0; index < checks->count; index++)
        if (!check_holds(checks->items[index], running))
            return false;
    return true;
}

static inline bool guard_is_large(const Guard *guard)
{
    return guard->bulk.count || guard->needs_rereading;
}
