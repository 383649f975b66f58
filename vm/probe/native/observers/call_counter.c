/* For the warnings: notices a stack that has grown deep, and counts the lines that each call runs.
 *
 * Code without a loop cannot run long, so its line events are switched off. There are no events for returns either: a
 * frame's count is kept under its address, and is reset when another call starts there.
 * ../../plugins/diagnostics.py is told once a limit is near, and has the same in Python.
 */

#include "observer.h"

/* How far into a thread's state its recursion counter may lie, in ints. */
enum { THREAD_STATE_INTS = 24 };

typedef struct {
    Observer observer;
    /* A call is reported from this depth, and a line from this count. */
    int depth;
    size_t first_reported, last_reported;
    /* Where a thread's state has the depth that remains, with the limit after it. Zero if that was not found. */
    size_t remaining_place;
    /* By frame, one more than its count. That of `frame` is in `lines` instead. */
    Table counts;
    const uintptr_t *frame;
    size_t lines;
} CallCounter;

static size_t find_recursion_counter(void)
{
    const int *state = (const int *)PyThreadState_Get();
    int limit = Py_GetRecursionLimit();
    for (size_t place = 1; place < THREAD_STATE_INTS; place++)
        if (state[place + 1] == limit && 0 < state[place] && state[place] < limit)
            return place;
    return 0;
}

/* Never less than the true depth. On 3.11 it counts some calls of C too. */
static inline int depth_bound(CallCounter *self)
{
    const int *state = (const int *)PyThreadState_Get() + self->remaining_place;
    return self->remaining_place ? state[1] - state[0] : INT_MAX;
}

static inline int switch_to(CallCounter *self, const uintptr_t *frame)
{
    if (LIKELY(frame == self->frame))
        return 0;
    if (self->frame && table_set(&self->counts, (uintptr_t)self->frame, (void *)(self->lines + 1)) < 0)
        return -1;
    size_t kept = (size_t)table_get(&self->counts, (uintptr_t)frame);
    self->frame = frame;
    self->lines = kept ? kept - 1 : 0;
    return 0;
}

static int report(CallCounter *self, PyObject *frame, size_t lines)
{
    if (!frame && !(frame = (PyObject *)PyEval_GetFrame()))
        return 0;
    return report_outcome(PyObject_CallFunction(self->observer.report, "On", frame, (Py_ssize_t)lines));
}

ALWAYS_INLINE int enter(CallCounter *self, Code *code, PyObject *frame, bool is_start)
{
    if (is_start && code->can_run_long) {
        if (switch_to(self, running_words(frame)) < 0)
            return -1;
        self->lines = 0;
    }
    if (LIKELY(depth_bound(self) < self->depth) || code->is_known_deep
        || !is_program_running(&self->observer, current_thread()))
        return 0;
    int outcome = report(self, frame, 0);
    code->is_known_deep |= outcome == true;
    return outcome < 0 ? -1 : 0;
}

ALWAYS_INLINE int count_line(CallCounter *self, PyObject *frame)
{
    if (switch_to(self, running_words(frame)) < 0)
        return -1;
    size_t lines = ++self->lines;
    if (LIKELY(lines < self->first_reported || lines > self->last_reported))
        return 0;
    return is_program_running(&self->observer, current_thread()) && report(self, frame, lines) < 0 ? -1 : 0;
}

ALWAYS_INLINE PyObject *on_enter(Callback *callback, PyObject *const *arguments, size_t count, bool is_start)
{
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(callback->observer, arguments[0], NULL, &code) : FAILED;
    if (UNLIKELY(lookup != FOUND))
        return answer_without_code(lookup);
    return none_unless_failed(enter((CallCounter *)callback->observer, code, NULL, is_start) < 0);
}

CALLBACK(on_start)
{
    return on_enter(callback, arguments, count, true);
}

CALLBACK(on_resume)
{
    return on_enter(callback, arguments, count, false);
}

CALLBACK(on_line)
{
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(callback->observer, arguments[0], NULL, &code) : FAILED;
    if (UNLIKELY(lookup != FOUND || !code->can_run_long))
        return answer_without_code(lookup == FOUND ? FOREIGN : lookup);
    return none_unless_failed(count_line((CallCounter *)callback->observer, NULL) < 0);
}

CALLBACK(trace)
{
    CallCounter *self = (CallCounter *)callback->observer;
    int event = trace_event(arguments, count);
    if (event != CALL)
        return none_unless_failed(event < 0 || (event == LINE && count_line(self, arguments[0]) < 0));
    PyObject *frame = arguments[0];
    Code *code;
    Lookup lookup = observer_find(&self->observer, frame_code(frame), frame, &code);
    if (lookup == FOUND && enter(self, code, frame, frame_offset(frame) <= code->start) < 0)
        return NULL;
    return answer_to_call(callback, lookup == FOUND && !code->can_run_long ? FOREIGN : lookup);
}

static PyObject *call_counter_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *context;
    Py_ssize_t depth, first_reported, last_reported;
    if (!PyArg_ParseTuple(arguments, "O!nnn", &PyTuple_Type, &context, &depth, &first_reported, &last_reported))
        return NULL;
    CallCounter *self = (CallCounter *)observer_new(type, context);
    if (self) {
        self->depth = Py_MIN(depth, INT_MAX);
        self->first_reported = first_reported;
        self->last_reported = last_reported;
        self->remaining_place = find_recursion_counter();
    }
    return (PyObject *)self;
}

static PyGetSetDef callbacks[] = {
    CALLBACK_ATTRIBUTE(on_start), CALLBACK_ATTRIBUTE(on_resume), CALLBACK_ATTRIBUTE(on_line), CALLBACK_ATTRIBUTE(trace),
    {NULL},
};

PyType_Spec call_counter_spec = {
    .name = "_langdebug_probe.CallCounter",
    .basicsize = sizeof(CallCounter),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, call_counter_new}, {Py_tp_getset, callbacks}, {0}},
};
