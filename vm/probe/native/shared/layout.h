/* Reads frames and built-in containers from the interpreter's memory. layout.c chooses the offsets. */
#pragma once

#include "base.h"

/* In words, from the start of the structure. */
enum { INTERPRETER_FRAME = 3, INSTRUCTION = 7, LIST_ITEMS = 3, CELL_CONTENTS = 2, EXCEPTION_ARGS = 3 };
enum { FUNCTION_QUALNAME = 5, FUNCTION_DEFAULTS = 7, FUNCTION_CLOSURE = 9 };
enum { TAG_BITS = 3, INTEGER_TAG = 3 };

typedef struct {
    /* In words, within the interpreter's frame. */
    size_t code, previous, globals, first_slot;
    /* In bytes. */
    size_t bytecode, tuple_items;
    /* Whether the values of a dict with shared keys begin with a word that gives their capacity. */
    bool has_values_header;
} Layout;

extern Layout layout;

/* Chooses the offsets for this interpreter, and tests them. Raises ImportError if they are wrong. */
int layout_choose(void);

static inline uintptr_t *frame_words(PyObject *frame)
{
    return ((uintptr_t **)frame)[INTERPRETER_FRAME];
}

/* From 3.14 a reference in a frame is tagged. NULL for an empty slot. */
static inline PyObject *untagged(uintptr_t word)
{
    return (PyObject *)(word & ~(uintptr_t)TAG_BITS);
}

static inline PyObject *frame_code(PyObject *frame)
{
    return untagged(frame_words(frame)[layout.code]);
}

static inline PyObject *frame_globals(PyObject *frame)
{
    return (PyObject *)frame_words(frame)[layout.globals];
}

static inline uintptr_t frame_slot(PyObject *frame, size_t index)
{
    return frame_words(frame)[layout.first_slot + index];
}

/* As `f_lasti`. */
static inline int frame_offset(PyObject *frame)
{
    intptr_t offset = frame_words(frame)[INSTRUCTION] - ((uintptr_t)frame_code(frame) + layout.bytecode);
    return offset < 0 ? -1 : (int)offset;
}

/* Whether `frame.f_back is caller`, or -1. */
int frame_is_called_by(PyObject *frame, PyObject *caller);

/* As `memcmp`, whose call costs more than comparing a few words does. */
ALWAYS_INLINE bool same_addresses(PyObject *const *some, PyObject *const *others, size_t count)
{
    typedef uintptr_t Pair __attribute__((vector_size(2 * sizeof(uintptr_t)), aligned(sizeof(uintptr_t))));
    if (count < 4)
        return !count
               || (some[0] == others[0] && some[count / 2] == others[count / 2]
                   && some[count - 1] == others[count - 1]);
    if (count > 64)
        return !memcmp(some, others, count * sizeof *some);
    /* The last four first, so that the loop need not fit the count. */
    const Pair *one = (const Pair *)(some + count - 4), *other = (const Pair *)(others + count - 4), *last = one;
    Pair difference = (one[0] ^ other[0]) | (one[1] ^ other[1]);
    for (one = (const Pair *)some, other = (const Pair *)others; one < last; one += 2, other += 2)
        difference |= (one[0] ^ other[0]) | (one[1] ^ other[1]);
    return !(difference[0] | difference[1]);
}

static inline PyObject **list_items(PyObject *list)
{
    return ((PyObject ***)list)[LIST_ITEMS];
}

static inline PyObject **tuple_items(PyObject *tuple)
{
    return (PyObject **)((char *)tuple + layout.tuple_items);
}

static inline PyObject **cell_contents(PyObject *cell)
{
    return (PyObject **)cell + CELL_CONTENTS;
}
