/* For the sandbox's step budget. ../../plugins/sandbox/steps.py says what a step is, and has the same in Python. */

#include "observer.h"

typedef struct {
    Observer observer;
    long long left;
} StepCounter;

ALWAYS_INLINE int step(StepCounter *self)
{
    if (!is_program_running(&self->observer, current_thread()) || LIKELY(--self->left >= 0))
        return 0;
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    return frame && report_outcome(PyObject_CallFunctionObjArgs(self->observer.report, frame, NULL)) < 0 ? -1 : 0;
}

CALLBACK(on_line)
{
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(callback->observer, arguments[0], NULL, &code) : FAILED;
    if (UNLIKELY(lookup != FOUND))
        return answer_without_code(lookup);
    return none_unless_failed(step((StepCounter *)callback->observer) < 0);
}

CALLBACK(on_jump)
{
    Code *code;
    Lookup lookup = has_arguments(count, 3) ? observer_find(callback->observer, arguments[0], NULL, &code) : FAILED;
    if (lookup != FOUND)
        return answer_without_code(lookup);
    int source = event_number(arguments[1]), target = event_number(arguments[2]);
    if (target > source || code_line_at(code, target) != code_line_at(code, source))
        return Py_NewRef(disable);
    return none_unless_failed(step((StepCounter *)callback->observer) < 0);
}

CALLBACK(trace)
{
    int event = trace_event(arguments, count);
    if (event != CALL)
        return none_unless_failed(event < 0 || (event == LINE && step((StepCounter *)callback->observer) < 0));
    Code *code;
    return answer_to_call(callback, observer_find(callback->observer, frame_code(arguments[0]), arguments[0], &code));
}

static PyObject *step_counter_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *context;
    long long budget;
    if (!PyArg_ParseTuple(arguments, "O!L", &PyTuple_Type, &context, &budget))
        return NULL;
    StepCounter *self = (StepCounter *)observer_new(type, context);
    if (self)
        self->left = budget;
    return (PyObject *)self;
}

static PyGetSetDef callbacks[] = {
    CALLBACK_ATTRIBUTE(on_line), CALLBACK_ATTRIBUTE(on_jump), CALLBACK_ATTRIBUTE(trace), {NULL},
};

PyType_Spec step_counter_spec = {
    .name = "_langdebug_probe.StepCounter",
    .basicsize = sizeof(StepCounter),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, step_counter_new}, {Py_tp_getset, callbacks}, {0}},
};
