/* Makes breakpoints cheap before Python 3.12, by tracing only the frames that have one.
 *
 * The sieve works while the debugger is the only subscriber. It has two layers.
 *
 * The filter takes the place of the C function behind `sys.settrace`. It asks the probe once for each code object which
 * of its lines have breakpoints, keeps the answer in the code object, and passes on only the events of those lines.
 *
 * Even so, a traced frame runs at about half speed. So an evaluator (PEP 523) sees every frame begin and end, and takes
 * the thread's trace function away for as long as the running frame has no breakpoint. The trace object stays, which
 * is how the sieve knows its own threads from those that the program has given to another tracer.
 *
 * During a step the sieve is open: it passes on every event, and only spares the program the side effects of that.
 *
 * It is always safe to trace too much, and so that is what happens wherever the evaluator cannot be sure of seeing the
 * next change of frame: in a frame that began without it, and in a recursion too deep for the C stack.
 */
#include "arguments.h"
#include "versions.h"

enum {
    /* Lines that are this far apart share a bit, and the probe sorts them out. */
    LINE_BITS = 1024,
    /* The frames that the probe may use beyond the program's recursion limit. */
    HEADROOM = 100,
    /* A deeper stack than this is traced rather than searched for breakpoints at each return. */
    MOST_SEARCHED = 100,
    /* What the evaluator may add to a C stack. Without it, calls on 3.11 use none. */
    STACK_ALLOWANCE = 256 << 10,
};

/* What the probe said of a code object. */
typedef struct {
    unsigned generation;
    bool has_breakpoints;
    uint64_t lines[];
} Marks;

int minor_version;
static Py_ssize_t marks_index = -1;
/* Marks of another generation are out of date. */
static unsigned generation;
static PyInterpreterState *interpreter;

/* The trace object of the debugger's threads, or NULL while the sieve is stopped. */
static PyObject *tracer;
static PyObject *local_function;
/* It is None while the sieve is open. */
static PyObject *mark_function;
static TraceFunction trampoline;
static bool wants_evaluator;
/* How many threads are too deep for the evaluator. */
static int deep_threads;
/* Counts the calls of `arrange`, after which a thread may be tracing more than it needs to. */
static unsigned arrangements;

typedef struct {
    /* The innermost frame that began in the evaluator, and the C stack's address where the outermost did. */
    void *frame;
    uintptr_t stack_base;
    /* The count of arrangements when this thread last looked whether it needs its line events. */
    unsigned arrangements;
} Evaluated;
static _Thread_local Evaluated evaluated;

static PyObject *evaluate(PyThreadState *thread, void *frame, int is_throwing);
static int filter(PyObject *trace_object, PyObject *object, int event, PyObject *argument);

/* NULL if the probe has not been asked since the breakpoints last changed. */
ALWAYS_INLINE Marks *marks_of(void *frame)
{
    Marks *marks = extra_of(code_of(frame), marks_index);
    return marks && marks->generation == generation ? marks : NULL;
}

ALWAYS_INLINE bool may_stop(void *frame)
{
    Marks *marks = marks_of(frame);
    return !marks || marks->has_breakpoints || needs_tracing_for_its_line(frame);
}

/* `ends_in_evaluator` says whether the evaluator will see the frame end. If not, it answers for its callers too. */
ALWAYS_INLINE bool needs_tracing(void *frame, bool ends_in_evaluator)
{
    if (!frame || _PyInterpreterState_GetEvalFrameFunc(interpreter) != evaluate)
        return true;
    if (LIKELY(ends_in_evaluator))
        return may_stop(frame);
    for (int left = MOST_SEARCHED; frame; frame = caller_of(frame))
        if (!left-- || may_stop(frame))
            return true;
    return false;
}

ALWAYS_INLINE void set_trace_function(PyThreadState *thread, TraceFunction function)
{
    Hooks *hooks = hooks_of(thread);
    hooks->trace_function = function;
    /* When a callback returns, Python sets the flag from the functions. */
    if (!is_in_callback(thread))
        set_tracing_flag(thread, function || hooks->profile_function);
}

ALWAYS_INLINE bool is_sieved(PyThreadState *thread)
{
    return tracer && hooks_of(thread)->trace_object == tracer;
}

/* Switches the calling thread's tracing on or off, as its running frame needs. */
ALWAYS_INLINE void settle(PyThreadState *thread, void *evaluated_frame)
{
    void *frame = running_frame(thread);
    set_trace_function(thread, needs_tracing(frame, frame == evaluated_frame) ? filter : NULL);
}

/* Puts the evaluator in or takes it out, and then sets every thread's tracing to suit. */
static void arrange(void)
{
    arrangements++;
    Evaluator present = _PyInterpreterState_GetEvalFrameFunc(interpreter);
    if (present == evaluate || present == _PyEval_EvalFrameDefault) {
        bool is_wanted = tracer && wants_evaluator && !deep_threads;
        _PyInterpreterState_SetEvalFrameFunc(interpreter, is_wanted ? evaluate : _PyEval_EvalFrameDefault);
    }
    for (PyThreadState *each = PyInterpreterState_ThreadHead(interpreter); each; each = PyThreadState_Next(each))
        /* A callback's own frames are on top of its thread's stack, and may not have been marked. */
        if (is_sieved(each))
            set_trace_function(each, is_in_callback(each) || needs_tracing(running_frame(each), false) ? filter : NULL);
}

static bool is_too_deep(uintptr_t stack_used)
{
    /* The program may have asked for small threads. */
    size_t chosen = stack_used > STACK_ALLOWANCE / 32 ? PyThread_get_stacksize() : 0;
    return stack_used > STACK_ALLOWANCE || (chosen && stack_used > chosen / 4);
}

static PyObject *evaluate_deep(PyThreadState *thread, void *frame, int is_throwing)
{
    deep_threads++;
    arrange();
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, is_throwing);
    deep_threads--;
    arrange();
    return result;
}

static PyObject *evaluate(PyThreadState *thread, void *frame, int is_throwing)
{
    /* Volatile, so that the thread's own variable is looked up only once. */
    Evaluated *volatile own = &evaluated;
    void *outer = own->frame;
    if (minor_version == 11) {
        uintptr_t here = (uintptr_t)__builtin_frame_address(0);
        if (!outer)
            own->stack_base = here;
        if (!is_throwing)
            hand_arguments_over(running_frame(thread), frame);
        if (UNLIKELY(is_too_deep(own->stack_base - here)))
            return evaluate_deep(thread, frame, is_throwing);
    }
    if (is_sieved(thread) && !is_in_callback(thread))
        set_trace_function(thread, needs_tracing(frame, true) ? filter : NULL);
    own->frame = frame;
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, is_throwing);
    own->frame = outer;
    if (is_sieved(thread) && !is_in_callback(thread))
        settle(thread, outer);
    return result;
}

/* Has the probe mark the frame's code. The probe may stop the sieve meanwhile. */
static int ask_for_marks(PyThreadState *thread, PyObject *object)
{
    PyObject *function = mark_function;
    Py_INCREF(function);
    int outcome = discard(PyObject_CallFunctionObjArgs(function, object, NULL));
    Py_DECREF(function);
    if (is_sieved(thread))
        settle(thread, evaluated.frame);
    return outcome;
}

/* Whether the probe needs the event, which may include getting the frame to follow. -1 on an error. */
ALWAYS_INLINE int is_of_interest(Marks *marks, PyObject *object, int event)
{
    if (!marks->has_breakpoints)
        return false;
    if (event == LINE_EVENT)
        return marks->lines[(unsigned)line_of(object) % LINE_BITS / 64] >> (unsigned)line_of(object) % 64 & 1;
    if (local_function_of(object))
        return local_function_of(object) != local_function;
    return PyObject_SetAttrString(object, "f_trace", local_function);
}

/* What the trampoline does, less its copying of the frame's variables. */
static int call_directly(PyObject *function, PyObject *object, int event, PyObject *argument)
{
    static const char *const NAMES[] = {"call", "exception", "line", "return", [OPCODE_EVENT] = "opcode"};
    static PyObject *names[OPCODE_EVENT + 1];
    if (!names[event] && !(names[event] = PyUnicode_InternFromString(NAMES[event])))
        return -1;
    PyObject *result = PyObject_CallFunctionObjArgs(function, object, names[event], argument ?: Py_None, NULL);
    int outcome = !result ? -1 : result == Py_None ? 0 : PyObject_SetAttrString(object, "f_trace", result);
    Py_XDECREF(result);
    return outcome;
}

/* Before 3.11 the trampoline copies the frame's variables into a dict, and afterwards writes that back. It would keep
 * deleted values alive, and undo what a finalizer or another thread has stored in a shared variable meanwhile. */
static int pass_on(PyObject *trace_object, PyObject *object, int event, PyObject *argument)
{
    if (minor_version == 11)
        return trampoline(trace_object, object, event, argument);
    PyObject **copy = ((OldFrame *)object)->locals ? NULL : &((OldFrame *)object)->locals;
    PyObject *function = event == CALL_EVENT ? trace_object : local_function_of(object);
    bool is_ours = function == trace_object || function == local_function;
    Py_XINCREF(function);
    int outcome = is_ours ? call_directly(function, object, event, argument) : trampoline(trace_object, object, event, argument);
    Py_XDECREF(function);
    if (copy && *copy && Py_REFCNT(*copy) == 1)
        Py_CLEAR(*copy);
    return outcome;
}

__attribute__((noinline))
static int filter_fully(PyObject *trace_object, PyObject *object, int event, PyObject *argument)
{
    bool always_passes = mark_function == Py_None || event == OPCODE_EVENT;
    if (!always_passes && event != CALL_EVENT && event != LINE_EVENT)
        return 0;
    Marks *marks = always_passes ? NULL : marks_of(frame_of(object));
    if (marks && !marks->has_breakpoints && evaluated.arrangements != arrangements) {
        evaluated.arrangements = arrangements;
        settle(PyThreadState_Get(), evaluated.frame);
    }
    int outcome = marks ? is_of_interest(marks, object, event) : 1;
    if (outcome <= 0)
        return outcome;
    PyThreadState *thread = PyThreadState_Get();
    add_depth_left(thread, HEADROOM);
    if (!marks && !always_passes) {
        outcome = ask_for_marks(thread, object) < 0 ? -1 : 1;
        if (outcome > 0 && is_sieved(thread) && mark_function != Py_None && (marks = marks_of(frame_of(object))))
            outcome = is_of_interest(marks, object, event);
    }
    /* Asking let other threads run, which may have changed this one's trace function. */
    if (outcome > 0) {
        trace_object = hooks_of(thread)->trace_object;
        outcome = trace_object ? pass_on(trace_object, object, event, argument) : 0;
    }
    add_depth_left(thread, -HEADROOM);
    return outcome;
}

static int filter(PyObject *trace_object, PyObject *object, int event, PyObject *argument)
{
    /* Nearly every event is of a line beside a breakpoint. */
    Marks *marks = event == LINE_EVENT && mark_function != Py_None ? marks_of(frame_of(object)) : NULL;
    if (LIKELY(marks && marks->has_breakpoints && !is_of_interest(marks, object, event)))
        return 0;
    return filter_fully(trace_object, object, event, argument);
}

static PyObject *none(void)
{
    return Py_BuildValue("");
}

static void keep(PyObject **place, PyObject *value)
{
    PyObject *old = *place;
    Py_INCREF(value);
    *place = value;
    Py_XDECREF(old);
}

static PyObject *start(PyObject *module, PyObject *arguments)
{
    PyObject *trace_object, *local, *mark;
    unsigned long long address;
    int with_evaluator;
    if (!PyArg_ParseTuple(arguments, "OKOOp", &trace_object, &address, &local, &mark, &with_evaluator))
        return NULL;
    keep(&local_function, local);
    keep(&mark_function, mark);
    /* The hub keeps the trace object alive until it has stopped the sieve. */
    tracer = trace_object;
    trampoline = (TraceFunction)(uintptr_t)address;
    wants_evaluator = with_evaluator;
    arrange();
    return none();
}

static PyObject *stop(PyObject *module, PyObject *unused)
{
    for (PyThreadState *each = PyInterpreterState_ThreadHead(interpreter); each; each = PyThreadState_Next(each))
        if (is_sieved(each))
            set_trace_function(each, trampoline);
    tracer = NULL;
    arrange();
    return none();
}

static PyObject *mark(PyObject *module, PyObject *arguments)
{
    PyObject *object, *lines;
    unsigned asked_in;
    if (!PyArg_ParseTuple(arguments, "OO!I", &object, &PyList_Type, &lines, &asked_in))
        return NULL;
    Py_ssize_t count = PyList_Size(lines);
    Marks *marks = allocate_zeroed(sizeof(Marks) + (count ? LINE_BITS / 8 : 0));
    if (!marks)
        return NULL;
    marks->generation = asked_in;
    marks->has_breakpoints = count;
    for (Py_ssize_t index = 0; index < count; index++) {
        unsigned line = PyLong_AsUnsignedLongMask(PyList_GetItem(lines, index));
        marks->lines[line % LINE_BITS / 64] |= (uint64_t)1 << line % 64;
    }
    if (PyErr_Occurred() || _PyCode_SetExtra(object, marks_index, marks) < 0) {
        free(marks);
        return NULL;
    }
    return none();
}

static PyObject *forget_marks(PyObject *module, PyObject *unused)
{
    return PyLong_FromUnsignedLong(++generation);
}

static PyMethodDef functions[] = {
    {"start", start, METH_VARARGS,
     "start(trace_object, trampoline_address, local_function, mark_function, with_evaluator): sieves the threads that "
     "have this trace object. Call it again after a change to the threads or the marks."},
    {"stop", stop, METH_NOARGS, "Gives every thread its ordinary tracing back."},
    {"mark", mark, METH_VARARGS, "mark(code, lines, generation): notes the lines of the code that have breakpoints."},
    {"forget_marks", forget_marks, METH_NOARGS, "Makes all marks out of date, and gives the new generation."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_sieve", NULL, 0, functions};

static bool is_layout_known(void)
{
    PyObject *object = (PyObject *)PyEval_GetFrame();
    PyObject *code = object ? (PyObject *)PyFrame_GetCode((PyFrameObject *)object) : NULL;
    Py_XDECREF(code);
    return sizeof(void *) == 8 && minor_version >= 9 && minor_version <= 11 && code
           && running_frame(PyThreadState_Get()) == frame_of(object) && code_of(frame_of(object)) == code;
}

PyMODINIT_FUNC PyInit__sieve(void)
{
    minor_version = atoi(Py_GetVersion() + strlen("3."));
    interpreter = PyInterpreterState_Get();
    if (!is_layout_known())
        return PyErr_Format(PyExc_ImportError, "this build of Python lays its frames out in an unknown way");
    if (marks_index < 0 && (marks_index = _PyEval_RequestCodeExtraIndex(free)) < 0)
        return PyErr_Format(PyExc_ImportError, "code objects have no room for the sieve's marks");
    if (minor_version == 11 && prepare_arguments() < 0)
        return NULL;
    return PyModuleDef_Init(&definition);
}
