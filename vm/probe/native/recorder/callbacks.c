/* What `sys.monitoring` and `sys.settrace` call. */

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

enum { UNWANTED, WANTED };
enum { DEEP_STACK = 16, HEADROOM = 200 };

/* Deep in a recursion, the calls to Python must not be what meets the limit. */
static inline int handle_with_headroom(Recorder *self, Event event, PyObject *frame, PyObject *detail, long line)
{
    size_t depth = self->thread ? self->thread->stack.count : 0;
    int limit = depth > DEEP_STACK ? Py_GetRecursionLimit() : INT_MAX;
    /* Frames that are not recorded may be most of the stack. */
    bool is_near = depth > (size_t)limit / 4 && limit < INT_MAX - HEADROOM;
    if (UNLIKELY(is_near))
        Py_SetRecursionLimit(limit + HEADROOM);
    int status = handle_event(self, event, frame, detail, line);
    if (UNLIKELY(is_near) && Py_GetRecursionLimit() == limit + HEADROOM)
        Py_SetRecursionLimit(limit);
    return status;
}

/* A signal's handler can raise inside the recorder, and that exception is the program's. No other may reach it. */
static int absorb_fault(Recorder *self)
{
    if (PyErr_ExceptionMatches(PyExc_RecursionError) || PyErr_ExceptionMatches(PyExc_MemoryError)) {
        PyErr_Clear();
        return 0;
    }
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return -1;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    PyObject *is_own = PyObject_CallMethod(self->host, "is_own_fault", "(O)", error);
    Py_XDECREF(is_own);
    if (is_own == Py_False) {
        PyErr_Restore(type, error, traceback);
        return -1;
    }
    Py_DECREF(type);
    Py_DECREF(error);
    Py_XDECREF(traceback);
    if (!is_own && !PyErr_ExceptionMatches(PyExc_Exception))
        return -1;
    PyErr_Clear();
    return 0;
}

static int is_parked(Recorder *self, uintptr_t thread)
{
    PyObject *ident = PyLong_FromSize_t(thread);
    int found = ident ? PyDict_Contains(self->parked, ident) : -1;
    Py_XDECREF(ident);
    return found;
}

static inline bool is_ignored(Recorder *self, PyObject *code)
{
    return table_get(&self->ignored, (uintptr_t)code);
}

/* UNWANTED for code that is never recorded, WANTED, or -1. Without a frame, it is the running one. */
static int notify(Recorder *self, Event event, PyObject *code, PyObject *frame, PyObject *detail, long line)
{
    if (self->is_closed || is_ignored(self, code))
        return UNWANTED;
    uintptr_t thread = thread_ident();
    /* The recorder's own calls to Python make events too, when no callback is running. */
    if (UNLIKELY(is_inherited(self) || (self->is_busy && self->lock.owner == thread)))
        return WANTED;
    int status = UNLIKELY(dict_length(self->parked)) ? is_parked(self, thread) : 0;
    if (status)
        return status < 0 ? -1 : WANTED;
    if (!frame && !(frame = (PyObject *)PyEval_GetFrame()))
        return WANTED;
    lock_take(&self->lock, thread);
    size_t ignored_count = self->ignored.count;
    if (LIKELY(!self->is_closed)) {
        self->is_busy = true;
        status = handle_with_headroom(self, event, frame, detail, line) < 0 ? absorb_fault(self) : 0;
        self->is_busy = false;
    }
    if (status == 0)
        status = self->ignored.count != ignored_count && is_ignored(self, code) ? UNWANTED : WANTED;
    leave_recorder(self);
    return status;
}

static inline bool has_arguments(size_t count, size_t wanted)
{
    if (LIKELY((count & COUNT_BITS) == wanted))
        return true;
    PyErr_Format(PyExc_TypeError, "the callback takes %zu arguments", wanted);
    return false;
}

#define CALLBACK(name) static PyObject *name(Callback *self, PyObject *const *arguments, size_t count, PyObject *names)

CALLBACK(on_enter)
{
    int status = has_arguments(count, 2) ? notify(self->recorder, ENTER, arguments[0], NULL, NULL, 0) : -1;
    return status < 0 ? NULL : Py_NewRef(status == WANTED ? Py_None : disable);
}

/* Code that has been given no line has None here. */
CALLBACK(on_line)
{
    if (!has_arguments(count, 2))
        return NULL;
    long line = PyLong_CheckExact(arguments[1]) ? PyLong_AsLong(arguments[1]) : 0;
    return notify(self->recorder, LINE, arguments[0], NULL, NULL, line) < 0 ? NULL : Py_NewRef(Py_None);
}

#define CALLBACK_WITH_DETAIL(name, event)                                                                       \
    CALLBACK(name)                                                                                              \
    {                                                                                                           \
        if (!has_arguments(count, 3) || notify(self->recorder, event, arguments[0], NULL, arguments[2], 0) < 0) \
            return NULL;                                                                                        \
        return Py_NewRef(Py_None);                                                                              \
    }

CALLBACK_WITH_DETAIL(on_throw, ENTER)
CALLBACK_WITH_DETAIL(on_return, RETURN)
CALLBACK_WITH_DETAIL(on_yield, YIELD)
CALLBACK_WITH_DETAIL(on_unwind, UNWIND)
CALLBACK_WITH_DETAIL(on_raise, RAISE)

CALLBACK(trace)
{
    if (!has_arguments(count, 3))
        return NULL;
    PyObject *frame = arguments[0], *detail = arguments[2];
    if (!Py_IS_TYPE(frame, frame_type))
        return PyErr_Format(PyExc_TypeError, "the trace function takes a frame");
    const char *event = PyUnicode_AsUTF8AndSize(arguments[1], NULL);
    if (!event)
        return NULL;
    PyObject *code = frame_code(frame);
    int status = WANTED;
    if (!strcmp(event, "line")) {
        int line = PyFrame_GetLineNumber((PyFrameObject *)frame);
        status = notify(self->recorder, LINE, code, frame, NULL, line < 0 ? 0 : line);
    } else if (!strcmp(event, "call")) {
        if ((status = notify(self->recorder, ENTER, code, frame, NULL, 0)) == UNWANTED)
            return Py_NewRef(Py_None);
    } else if (!strcmp(event, "return")) {
        status = notify(self->recorder, RETURN_OR_YIELD_OR_UNWIND, code, frame, detail, 0);
    } else if (!strcmp(event, "exception")) {
        PyObject *error = PyTuple_GetItem(detail, 1);
        status = error ? notify(self->recorder, RAISE, code, frame, error, 0) : -1;
    }
    return status < 0 ? NULL : Py_NewRef((PyObject *)self);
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
    ATTRIBUTE(on_enter), ATTRIBUTE(on_throw),  ATTRIBUTE(on_line),  ATTRIBUTE(on_return),
    ATTRIBUTE(on_yield), ATTRIBUTE(on_unwind), ATTRIBUTE(on_raise), ATTRIBUTE(trace),     {NULL},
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
