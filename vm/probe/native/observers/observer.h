/* What the three observers have in common: the watches' sentry, the warnings' call counter and the step counter.
 *
 * Each is a filter in front of Python code. It takes the interpreter's events, does the little that nearly every event
 * needs, and calls its `report` function only when something has happened. ../../plugins/observing.py says more.
 *
 * They take no lock: the GIL makes each event atomic, until it calls Python. They are never freed, because
 * `sys.monitoring` holds no reference to a callback while it runs, and a report may end the subscription.
 */
#pragma once

#include "containers.h"
#include "dicts.h"

#include <pthread.h>

/* What the sentry remembers of one line. */
typedef struct {
    /* A large value is compared around a line's first runs, and around many more once the line is a suspect. */
    uint32_t runs, extra_careful_runs;
    /* The last round in which the line ran without being followed by a full comparison. */
    uint32_t round;
} Site;

/* A code object of the project. It is kept alive, so that its address stays its own. */
typedef struct {
    PyObject *object;
    /* The offset at which a call of it starts, as opposed to resuming. */
    int start;
    /* Whether one call can run many lines, and whether the warning of deep recursion has been given for it. */
    bool can_run_long, is_known_deep;
    int first_line, line_count, instruction_count;
    /* By instruction. Zero until it is asked for. */
    int *lines;
    /* By line, from `first_line`. */
    Site *sites;
} Code;

typedef struct {
    PyObject_HEAD
    PyObject *study, *report, *parked, *own_threads;
    /* The names of the files that are not the project's. */
    PyObject *foreign_files;
    Table codes;
    Code *last_code;
    /* The last thread that was found to be the program's. */
    uintptr_t program_thread;
} Observer;

/* Not a method, because calling one counts towards the recursion limit. */
typedef struct Callback Callback;
typedef PyObject *(*CallbackFunction)(Callback *self, PyObject *const *arguments, size_t count, PyObject *names);
struct Callback {
    PyObject_HEAD
    CallbackFunction function;
    Observer *observer;
};

/* As `sys.settrace` names them. `sys.monitoring` also tells a yield from a return. */
typedef enum { CALL, LINE, RETURN, YIELD, EXCEPTION, OTHER_EVENT } Event;

extern PyObject *event_names[OTHER_EVENT];
/* `sys.monitoring.DISABLE`, or None before 3.12. */
extern PyObject *disable;
extern PyTypeObject *frame_type;

int observers_init(void);
/* The base of each constructor. `context` is the tuple of `study`, `report`, `parked` and `own_threads`. */
Observer *observer_new(PyTypeObject *type, PyObject *context);
/* A getter for a type's table of attributes, whose closure is a CallbackFunction. */
PyObject *callback_new(PyObject *observer, void *function);

#define CALLBACK(name) \
    static PyObject *name(Callback *callback, PyObject *const *arguments, size_t count, PyObject *names)
#define METHOD(name, convention) {#name, (PyCFunction)name, convention}
#define CALLBACK_ATTRIBUTE(name) {#name, callback_new, NULL, NULL, name}

static inline PyObject *none_unless_failed(bool has_failed)
{
    return has_failed ? NULL : Py_NewRef(Py_None);
}

static inline bool has_arguments(size_t count, size_t wanted)
{
    /* The top bit is a flag of the calling convention. */
    if (LIKELY(count << 1 >> 1 == wanted))
        return true;
    PyErr_Format(PyExc_TypeError, "the callback takes %zu arguments", wanted);
    return false;
}

/* Checks the arguments of a trace function, and says which event they are. -1 if they are wrong. */
int trace_event(PyObject *const *arguments, size_t count);

/* FOREIGN is code that is not the project's. UNKNOWN is for now: the stack was too deep to ask. */
typedef enum { FAILED = -1, FOREIGN, UNKNOWN, FOUND } Lookup;

Lookup observer_study(Observer *self, PyObject *code, PyObject *frame, Code **found);

/* Finds the record of the code that `frame` runs. Without a frame, it is the running one. */
ALWAYS_INLINE Lookup observer_find(Observer *self, PyObject *code, PyObject *frame, Code **found)
{
    if (LIKELY(self->last_code && self->last_code->object == code))
        *found = self->last_code;
    else if ((*found = table_get(&self->codes, (uintptr_t)code)))
        self->last_code = *found;
    else
        return observer_study(self, code, frame, found);
    return FOUND;
}

/* What a `sys.monitoring` callback answers when its code was not FOUND. */
static inline PyObject *answer_without_code(Lookup lookup)
{
    return lookup == FAILED ? NULL : Py_NewRef(lookup == FOREIGN ? disable : Py_None);
}

/* What a trace function answers to a `call` event: itself, if it wants the frame's other events. */
static inline PyObject *answer_to_call(Callback *callback, Lookup lookup)
{
    return lookup == FAILED ? NULL : Py_NewRef(lookup == FOUND ? (PyObject *)callback : Py_None);
}

/* The word of a thread's state that leads to its innermost frame, or zero. On 3.12 a pointer lies between. */
extern size_t innermost_frame_place;
extern bool is_innermost_frame_indirect;

/* As `frame_words`, for the innermost frame if none is given. This saves making an object for that frame. */
ALWAYS_INLINE uintptr_t *running_words(PyObject *frame)
{
    if (frame || UNLIKELY(!innermost_frame_place))
        return frame || (frame = (PyObject *)PyEval_GetFrame()) ? frame_words(frame) : NULL;
    uintptr_t *words = ((uintptr_t **)PyThreadState_Get())[innermost_frame_place];
    return is_innermost_frame_indirect ? *(uintptr_t **)words : words;
}

/* As `threading.get_ident`. */
static inline uintptr_t current_thread(void)
{
    return (uintptr_t)pthread_self();
}

bool observer_check_thread(Observer *self, uintptr_t thread);

/* False while this thread works for the debugger, as in an `eval`. */
ALWAYS_INLINE bool is_program_running(Observer *self, uintptr_t thread)
{
    return LIKELY(thread == self->program_thread && !dict_length(self->parked)) || observer_check_thread(self, thread);
}

/* Takes the result of a call to Python. Gives its truth, -1, or TOO_DEEP if the call met the recursion limit. */
enum { TOO_DEEP = 2 };
int report_outcome(PyObject *result);

/* The line of the instruction at a byte offset, or -1 if it has none. */
int code_line_at(Code *code, int offset);

/* An event's line or offset. Code that has been given no line has None there. */
static inline int event_number(PyObject *number)
{
    return LIKELY(PyLong_CheckExact(number)) ? (int)PyLong_AsLong(number) : -1;
}

extern PyType_Spec sentry_spec, call_counter_spec, step_counter_spec;
