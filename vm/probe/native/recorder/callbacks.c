/* What `sys.monitoring` calls from 3.12, and the trace function for 3.11.
 *
 * On 3.11 each instruction of a traced line is an event, and the interpreter's way to a Python trace function is too
 * slow for that. So the first event on a thread puts `filter` in front of that way. It handles the instructions of
 * recorded frames itself, and passes all else on, so the debugger and any other subscriber notice nothing.
 */

#include "recorder.h"

#include <structmember.h>

/* Not a method: calling one counts towards the recursion limit, and 3.11 drops a trace function that meets it. */
typedef struct {
    PyObject_HEAD
    void *vectorcall;
    Recorder *recorder;
} Callback;

/* The protocol is in every version, but these are in the stable ABI's headers only from 3.12. */
enum { HAS_VECTORCALL = 1 << 11 };
static const size_t COUNT_BITS = SIZE_MAX >> 1;

static PyTypeObject *callback_type;
/* `sys.monitoring.DISABLE`, or None before 3.12. */
static PyObject *disable;

/* UNWANTED for a place that need never be reported again, WANTED, or -1. Without a frame, it is the running one. */
ALWAYS_INLINE int notify(Recorder *self, Event event, RawFrame raw, PyObject *detail, bool raises_later)
{
    if (UNLIKELY(is_over(self)))
        return self->is_closed && self->generation == generation ? UNWANTED : WANTED;
    if (UNLIKELY(dict_length(self->parked)) && is_debuggers_turn(self))
        return WANTED;
    PyThreadState *state = PyThreadState_Get();
    Thread *thread = begin_turn(self, state);
    if (UNLIKELY(!thread))
        return WANTED;
    thread->raises_later = raises_later;
    int status = UNLIKELY(self->is_lost) ? WANTED : handle_event(self, thread, event, raw ?: running_frame(state), detail);
    return end_turn(self, thread, status) < 0 ? -1 : status != UNWANTED;
}

static inline bool has_arguments(size_t count, size_t wanted)
{
    if (LIKELY((count & COUNT_BITS) == wanted))
        return true;
    PyErr_Format(PyExc_TypeError, "the callback takes %zu arguments", wanted);
    return false;
}

#define CALLBACK(name) static PyObject *name(Callback *self, PyObject *const *arguments, size_t count, PyObject *names)

/* The interpreter refuses DISABLE from the events that an exception causes. */
#define MONITOR(name, event, argument_count, can_disable)                                                  \
    CALLBACK(name)                                                                                         \
    {                                                                                                      \
        if (!has_arguments(count, argument_count))                                                         \
            return NULL;                                                                                   \
        int status = notify(self->recorder, event, NULL, arguments[argument_count - 1], false);            \
        return status < 0 ? NULL : Py_NewRef(status == UNWANTED && can_disable ? disable : Py_None);       \
    }

MONITOR(on_enter, ENTER, 2, true)
MONITOR(on_line, LINE, 2, true)
MONITOR(on_instruction, OPERATION, 2, true)
MONITOR(on_return, RETURN, 3, true)
MONITOR(on_yield, YIELD, 3, true)
MONITOR(on_throw, ENTER, 3, false)
MONITOR(on_unwind, UNWIND, 3, false)
MONITOR(on_raise, RAISE, 3, false)

/* The rest is for 3.11. These are its numbers for events, and places in a thread's state and in a frame object. */
typedef int (*TraceFunction)(PyObject *object, PyObject *frame, int what, PyObject *detail);
enum { TRACE_CALL, TRACE_EXCEPTION, TRACE_LINE, TRACE_RETURN, TRACE_OPCODE = 7 };
enum { TRACE_FUNCTION_WORD = 9, WANTS_OPCODES_BYTE = 45 };
/* Values of that byte. Python sets it to 1, and reads any value but 0 as True. */
enum { NOBODY, SOMEBODY_ELSE, ONLY_THE_RECORDER };

static Recorder *filtering;
static TraceFunction filtered;

void want_opcodes(RawFrame raw, bool is_wanted)
{
    char *flag = (char *)raw_object(raw) + WANTS_OPCODES_BYTE;
    if (*flag != SOMEBODY_ELSE)
        *flag = is_wanted ? ONLY_THE_RECORDER : NOBODY;
}

static int raise_kept_error(Recorder *self)
{
    Thread *thread = self->thread;
    if (LIKELY(!thread || !thread->error || thread->is_busy || thread->ident != thread_ident()))
        return 0;
    PyObject *error = thread->error;
    thread->error = NULL;
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), error, PyException_GetTraceback(error));
    return -1;
}

static int filter(PyObject *object, PyObject *frame, int what, PyObject *detail)
{
    Recorder *self = filtering;
    if (what != TRACE_OPCODE || ((char *)frame)[WANTS_OPCODES_BYTE] != ONLY_THE_RECORDER)
        return filtered(object, frame, what, detail) < 0 ? -1 : is_over(self) ? 0 : raise_kept_error(self);
    RawFrame raw = frame_words(frame);
    if (UNLIKELY(is_over(self))) {
        want_opcodes(raw, false);
        return 0;
    }
    const Frame *top = self->thread ? self->thread->top : NULL;
    if (top && top->raw == raw && self->level != OP_LEVEL && top->code->object == raw_code(raw)
        && !is_busy_site(&top->code->bytecode.sites[raw_offset(raw) / 2]))
        return 0;
    return notify(self, OPERATION, raw, NULL, false) < 0 ? -1 : 0;
}

/* Gives whether the filter was in place for this event. */
static bool install_filter(Recorder *self)
{
    TraceFunction *current = (TraceFunction *)PyThreadState_Get() + TRACE_FUNCTION_WORD;
    if (LIKELY(*current == filter && filtering == self))
        return true;
    if (*current && (*current == filter || !filtered || *current == filtered) && !is_over(self)) {
        filtered = *current == filter ? filtered : *current;
        *current = filter;
        Recorder *old = filtering;
        filtering = (Recorder *)Py_NewRef((PyObject *)self);
        Py_XDECREF((PyObject *)old);
    }
    return false;
}

CALLBACK(trace)
{
    if (!has_arguments(count, 3))
        return NULL;
    PyObject *frame = arguments[0], *detail = arguments[2];
    const char *name = PyUnicode_CheckExact(arguments[1]) ? ascii_of(arguments[1]) : NULL;
    if (!Py_IS_TYPE(frame, frame_type) || !name || frame_layout.minor_version != 11)
        return PyErr_Format(PyExc_TypeError, "this is a trace function for Python 3.11");
    Event event = name[0] == 'l' ? LINE : name[0] == 'c' ? ENTER : name[0] == 'o' ? OPERATION
                  : name[0] == 'e' ? RAISE : RETURN_OR_YIELD_OR_UNWIND;
    if (event == RAISE && !(detail = PyTuple_GetItem(detail, 1)))
        return NULL;
    if (event == OPERATION && self->recorder->level == CALL_LEVEL)
        return Py_NewRef(Py_None);
    int status = notify(self->recorder, event, frame_words(frame), detail, install_filter(self->recorder));
    return status < 0 ? NULL : Py_NewRef(event == ENTER && status == WANTED ? (PyObject *)self : Py_None);
}

static PyObject *callback_new(PyObject *recorder, void *vectorcall)
{
    Callback *self = (Callback *)PyType_GenericAlloc(callback_type, 0);
    if (self) {
        self->vectorcall = vectorcall;
        self->recorder = (Recorder *)Py_NewRef(recorder);
    }
    return (PyObject *)self;
}

static void callback_free(Callback *self)
{
    Py_DECREF((PyObject *)self->recorder);
    PyObject_Free(self);
    Py_DECREF((PyObject *)callback_type);
}

static PyObject *callback_call(Callback *self, PyObject *arguments, PyObject *keywords)
{
    return ((__typeof__(&trace))self->vectorcall)(self, tuple_items(arguments), Py_SIZE(arguments), NULL);
}

#define ATTRIBUTE(name) {#name, callback_new, NULL, NULL, name}

PyGetSetDef callback_attributes[] = {
    ATTRIBUTE(on_enter),  ATTRIBUTE(on_throw), ATTRIBUTE(on_line),   ATTRIBUTE(on_instruction), ATTRIBUTE(on_return),
    ATTRIBUTE(on_yield),  ATTRIBUTE(on_raise), ATTRIBUTE(on_unwind), ATTRIBUTE(trace),          {NULL},
};

int callbacks_init(void)
{
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callback, vectorcall), READONLY}, {NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_call, callback_call}, {Py_tp_dealloc, callback_free}, {Py_tp_members, members}, {0}};
    static PyType_Spec spec = {
        .name = "_recorder.Callback",
        .basicsize = sizeof(Callback),
        .flags = HAS_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    PyObject *monitoring = PySys_GetObject("monitoring");
    disable = monitoring ? PyObject_GetAttrString(monitoring, "DISABLE") : Py_NewRef(Py_None);
    return disable && (callback_type = (PyTypeObject *)PyType_FromSpec(&spec)) ? 0 : -1;
}
