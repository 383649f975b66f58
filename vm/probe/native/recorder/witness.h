/* Spares most calls to the readers in ../kinds.py, which cost a hundred times what a comparison here does.
 *
 * A witness is the addresses, read in C, on which a reader's answer depends. While they stay the same, so does it.
 */
#pragma once

#include "base.h"

typedef enum {
    NO_WITNESS,
    /* Slots, and the keys and values of the instance's dict. */
    ATTRIBUTES,
    /* What the collector sees in a set or deque. */
    MEMBERS,
    /* A defaultdict's factory, keys and values. */
    DEFAULT_DICT,
    /* The two names of a function or generator. */
    NAMES,
    /* The keys and values of a class's or module's dict. */
    NAMESPACE,
} Evidence;

/* Where a witness is found in the objects of one kind. */
typedef struct {
    Evidence evidence;
    /* In words: where the dict is, or zero, and a bit for each slot. */
    int dict_place;
    uint64_t slots;
} WitnessPlan;

typedef struct Witness Witness;

/* For a value that Python reads, and the label of its kind. */
int witness_plan(WitnessPlan *plan, PyObject *value, PyObject *label);
/* NULL, with no exception, if the object has none. Runs no Python. */
Witness *witness_take(const WitnessPlan *plan, PyObject *value);
/* Runs no Python. */
bool witness_holds(const Witness *witness, const WitnessPlan *plan, PyObject *value);
/* Whether it speaks of just the values that the reader gave. Only their addresses are guarded against reuse. */
bool witness_covers(const Witness *witness, const WitnessPlan *plan, PyObject *const *values, size_t count);
void witness_free(Witness *witness);
