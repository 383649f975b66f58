/* The interpreter's own frames and thread states, read without making a frame object. frames.c chooses the offsets. */
#pragma once

#include "layout.h"

/* A `_PyInterpreterFrame`, as words. It is valid only while it runs, or while its generator or frame object lives. */
typedef uintptr_t *RawFrame;

enum { STACK_TOP = 8, FIRST_SHIM_OWNER = 3 };

typedef struct {
    unsigned minor_version;
    /* In words, within a frame. */
    size_t locals, object;
    /* In bytes, within a frame. */
    size_t owner;
    /* In words: the running frame's place in a thread's state or, before 3.13, in the C frame that this points to. */
    size_t running;
    /* In ints, within a thread's state: how many calls the recursion limit still allows. */
    size_t calls_left;
} FrameLayout;

extern FrameLayout frame_layout;

/* After `layout_choose`. Raises ImportError if the offsets are wrong. */
int frame_layout_choose(void);

static inline RawFrame running_frame(PyThreadState *state)
{
    enum { C_FRAME = 7 };
    RawFrame *words = frame_layout.minor_version >= 13 ? (RawFrame *)state : ((RawFrame **)state)[C_FRAME];
    return words[frame_layout.running];
}

/* The frame that called this one, or NULL. The interpreter puts shims between some calls, and they are passed over. */
static inline RawFrame raw_caller(RawFrame frame)
{
    do
        frame = (RawFrame)frame[layout.previous];
    while (frame && ((char *)frame)[frame_layout.owner] >= FIRST_SHIM_OWNER);
    return frame;
}

static inline PyObject *raw_code(RawFrame frame)
{
    return untagged(frame[layout.code]);
}

static inline PyObject *raw_globals(RawFrame frame)
{
    return (PyObject *)frame[layout.globals];
}

/* The namespace of a module's code or a class's body. */
static inline PyObject *raw_locals(RawFrame frame)
{
    return (PyObject *)frame[frame_layout.locals];
}

/* Its frame object, or NULL if nobody has asked for one. */
static inline PyObject *raw_object(RawFrame frame)
{
    return (PyObject *)frame[frame_layout.object];
}

static inline uintptr_t *raw_slots(RawFrame frame)
{
    return frame + layout.first_slot;
}

/* What a slot holds. NULL if it is empty, or has one of the bare numbers that the interpreter keeps for itself. */
static inline PyObject *slot_value(uintptr_t word)
{
    return (word & TAG_BITS) == INTEGER_TAG ? NULL : untagged(word);
}

/* As `f_lasti`. */
static inline int raw_offset(RawFrame frame)
{
    intptr_t offset = frame[INSTRUCTION] - ((uintptr_t)raw_code(frame) + layout.bytecode);
    return offset < 0 ? -1 : (int)offset;
}

/* Whether the operand stack's height must be worked out from the bytecode, because an event does not save it. */
static inline bool needs_derived_height(void)
{
    return frame_layout.minor_version == 12 || frame_layout.minor_version == 13;
}

/* Just past the top operand, at a line or instruction event. `derived` counts the variables and the operands. */
static inline uintptr_t *raw_stack_end(RawFrame frame, size_t derived)
{
    if (needs_derived_height())
        return raw_slots(frame) + derived;
    return frame_layout.minor_version == 11 ? raw_slots(frame) + (int)frame[STACK_TOP] : (uintptr_t *)frame[STACK_TOP];
}

/* Lets this thread alone go deeper than the recursion limit. A negative number takes that back. */
static inline void allow_calls(PyThreadState *state, int count)
{
    int *left = (int *)state + frame_layout.calls_left;
    left[0] += count;
    /* These two versions count recursion through C apart. */
    if (needs_derived_height())
        left[2] += count;
}
