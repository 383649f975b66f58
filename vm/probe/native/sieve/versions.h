/* The parts of a thread state and of a frame that the sieve touches, on CPython 3.9, 3.10 and 3.11.
 *
 * One binary serves all three, so the structures are declared here and not taken from Python's headers. Those versions
 * get no more changes of layout, and `sieve.c` checks what it can before it starts.
 */
#pragma once

#include "base.h"

typedef int (*TraceFunction)(PyObject *, PyObject *frame, int event, PyObject *);
typedef PyObject *(*Evaluator)(PyThreadState *, void *frame, int is_throwing);
enum { CALL_EVENT = 0, LINE_EVENT = 2, OPCODE_EVENT = 7 };

/* These are exported, but are no part of the stable ABI. */
PyAPI_FUNC(PyObject *) _PyEval_EvalFrameDefault(PyThreadState *, void *frame, int is_throwing);
PyAPI_FUNC(Evaluator) _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState *);
PyAPI_FUNC(void) _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState *, Evaluator);
PyAPI_FUNC(PyThreadState *) PyInterpreterState_ThreadHead(PyInterpreterState *);
PyAPI_FUNC(PyThreadState *) PyThreadState_Next(PyThreadState *);
PyAPI_FUNC(Py_ssize_t) _PyEval_RequestCodeExtraIndex(freefunc);
PyAPI_FUNC(int) _PyCode_GetExtra(PyObject *code, Py_ssize_t index, void **extra);
PyAPI_FUNC(int) _PyCode_SetExtra(PyObject *code, Py_ssize_t index, void *extra);

/* 9, 10 or 11. */
extern int minor_version;

/* Every version's thread state has these four together. */
typedef struct {
    TraceFunction profile_function, trace_function;
    PyObject *profile_object, *trace_object;
} Hooks;

/* Before 3.11 the interpreter runs the frame object itself. */
typedef struct OldFrame {
    PyVarObject head;
    struct OldFrame *back;
    PyObject *code, *builtins, *globals, *locals, **stack;
    union {
        struct {
            PyObject **top, *trace;
            char traces_lines, traces_opcodes;
            PyObject *generator;
            int offset, line;
        } v9;
        struct {
            PyObject *trace;
            int depth;
            char traces_lines, traces_opcodes;
            PyObject *generator;
            int offset, line;
        } v10;
    };
} OldFrame;

typedef struct Frame11 {
    PyObject *function, *globals, *builtins, *locals, *code, *object;
    struct Frame11 *back;
    uint16_t *instruction;
    int top;
    bool is_entry;
    char owner;
    PyObject *slots[];
} Frame11;

typedef struct {
    PyObject head;
    PyObject *back;
    Frame11 *frame;
    PyObject *trace;
    int line;
} FrameObject11;

typedef struct {
    PyVarObject head;
    PyObject *constants, *names, *exception_table;
    int flags, warmup, parameters[3], stack_size, first_line, variables, kinds_of_variable[4];
    void *others[9];
    int first_traceable;
    struct {
        Py_ssize_t count;
        void *each[];
    } *extras;
    uint16_t instructions[];
} Code11;

typedef struct {
    void *previous, *next, *interpreter;
    OldFrame *frame;
    int depth;
    char overflowed, is_critical;
    int stack_checks, callbacks, is_tracing;
    Hooks hooks;
} Thread9;

typedef struct {
    void *previous, *next, *interpreter;
    OldFrame *frame;
    int depth, headroom, stack_checks, callbacks;
    int *is_tracing;
    Hooks hooks;
} Thread10;

typedef struct {
    void *previous, *next, *interpreter;
    int is_initialised, is_static, depth_left, depth_limit, headroom, callbacks, event;
    struct {
        uint8_t is_tracing;
        Frame11 *frame;
    } *running;
    Hooks hooks;
} Thread11;

#define BY_VERSION(thread, field) \
    (minor_version == 11   ? &((Thread11 *)(thread))->field \
     : minor_version == 10 ? &((Thread10 *)(thread))->field \
                           : &((Thread9 *)(thread))->field)

ALWAYS_INLINE Hooks *hooks_of(PyThreadState *thread)
{
    return BY_VERSION(thread, hooks);
}

/* Whether the thread is inside a trace or profile function, where nothing is traced. */
ALWAYS_INLINE bool is_in_callback(PyThreadState *thread)
{
    return *BY_VERSION(thread, callbacks);
}

/* Sets the flag that sends the interpreter's loop down its slow path. */
ALWAYS_INLINE void set_tracing_flag(PyThreadState *thread, bool is_on)
{
    if (minor_version == 11)
        ((Thread11 *)thread)->running->is_tracing = is_on ? 255 : 0;
    else if (minor_version == 10)
        *((Thread10 *)thread)->is_tracing = is_on;
    else
        ((Thread9 *)thread)->is_tracing = is_on;
}

/* Moves the thread away from the recursion limit, or back by a negative number. */
static inline void add_depth_left(PyThreadState *thread, int frames)
{
    if (minor_version == 11)
        ((Thread11 *)thread)->depth_left += frames;
    else
        *(minor_version == 10 ? &((Thread10 *)thread)->depth : &((Thread9 *)thread)->depth) -= frames;
}

/* What has been kept in a code object under this index, or NULL. */
ALWAYS_INLINE void *extra_of(PyObject *code, Py_ssize_t index)
{
    if (minor_version == 11) {
        Code11 *laid_out = (Code11 *)code;
        return laid_out->extras && index < laid_out->extras->count ? laid_out->extras->each[index] : NULL;
    }
    void *extra = NULL;
    _PyCode_GetExtra(code, index, &extra);
    return extra;
}

/* A `frame` below is what the interpreter runs: an OldFrame or a Frame11. An `object` is always a frame object. */

ALWAYS_INLINE void *running_frame(PyThreadState *thread)
{
    return minor_version == 11 ? (void *)((Thread11 *)thread)->running->frame : ((Thread9 *)thread)->frame;
}

ALWAYS_INLINE void *caller_of(void *frame)
{
    return minor_version == 11 ? (void *)((Frame11 *)frame)->back : ((OldFrame *)frame)->back;
}

ALWAYS_INLINE PyObject *code_of(void *frame)
{
    return minor_version == 11 ? ((Frame11 *)frame)->code : ((OldFrame *)frame)->code;
}

/* On 3.9 a frame that has a local trace function gets its line number only from being traced. */
ALWAYS_INLINE bool needs_tracing_for_its_line(void *frame)
{
    return minor_version == 9 && ((OldFrame *)frame)->v9.trace;
}

ALWAYS_INLINE void *frame_of(PyObject *object)
{
    return minor_version == 11 ? (void *)((FrameObject11 *)object)->frame : object;
}

ALWAYS_INLINE PyObject *local_function_of(PyObject *object)
{
    OldFrame *old = (OldFrame *)object;
    if (minor_version == 11)
        return ((FrameObject11 *)object)->trace;
    return minor_version == 10 ? old->v10.trace : old->v9.trace;
}

/* It is right only during a line event. */
ALWAYS_INLINE int line_of(PyObject *object)
{
    OldFrame *old = (OldFrame *)object;
    return minor_version == 11 ? ((FrameObject11 *)object)->line : minor_version == 10 ? old->v10.line : old->v9.line;
}
