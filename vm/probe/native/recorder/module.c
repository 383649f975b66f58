/* The module `_recorder`: the class `Recorder`, with the methods of the one in ../pure.py, and `check_mapping`. */

#include "recorder.h"

#include <errno.h>

unsigned generation;
PyTypeObject *frame_type;

static void release_object(void *object)
{
    Py_DECREF((PyObject *)object);
}

/* The collector cannot see these references, so they would keep the program's globals from being finalized. */
static void let_go(Recorder *self)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    forget(self);
    table_clear(&self->ignored, release_object);
    kinds_clear(&self->heap.kinds);
    text_clear(&self->text);
    text_clear(&self->unset);
    Py_CLEAR(self->host);
    PyErr_Restore(type, error, traceback);
}

void leave_recorder(Recorder *self)
{
    if (UNLIKELY(self->is_closed) && self->lock.depth == 1 && self->host)
        let_go(self);
    lock_release(&self->lock);
}

/* In the child of a fork, the lock may be a lost thread's, and what that thread was changing cannot be trusted. */
static bool enter_recorder(Recorder *self)
{
    if (is_inherited(self) || !self->host)
        return false;
    lock_take(&self->lock, thread_ident());
    if (self->host)
        return true;
    lock_release(&self->lock);
    return false;
}

static PyObject *leave_with(Recorder *self, int status)
{
    leave_recorder(self);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *recorder_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *host, *path, *parked;
    const char *level;
    long long limit, epoch;
    if (!PyArg_ParseTuple(
            arguments, "OO&LsLO!", &host, PyUnicode_FSConverter, &path, &limit, &level, &epoch, &PyDict_Type, &parked))
        return NULL;
    Recorder *self = (Recorder *)PyType_GenericAlloc(type, 0);
    if (!self) {
        Py_DECREF(path);
        return NULL;
    }
    self->host = Py_NewRef(host);
    self->path = path;
    self->parked = Py_NewRef(parked);
    self->has_lines = strcmp(level, "call") != 0;
    self->epoch = epoch;
    self->generation = generation;
    sink_init(&self->sink, PyBytes_AsString(path), limit);
    text_reserve(&self->text, LONGEST_HEAD);
    if (text_check(&self->text) < 0 || kinds_init(&self->heap.kinds, host) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void thread_free(void *thread)
{
    vector_clear(&((Thread *)thread)->stack, NULL);
    free(thread);
}

static void recorder_free(Recorder *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    sink_close(&self->sink, !is_inherited(self));
    if (!self->lock.depth) {
        let_go(self);
        table_clear(&self->threads, thread_free);
    }
    Py_DECREF(self->path);
    Py_DECREF(self->parked);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *recorder_write(Recorder *self, PyObject *data)
{
    Span span;
    if (span_of(data, &span) < 0)
        return NULL;
    if (enter_recorder(self))
        return leave_with(self, write_record(self, span.data, span.size));
    self->position++;
    return Py_NewRef(Py_None);
}

static PyObject *recorder_close(Recorder *self, PyObject *last)
{
    Span span;
    if (span_of(last, &span) < 0)
        return NULL;
    if (!enter_recorder(self))
        return Py_NewRef(Py_None);
    if (!self->is_closed) {
        self->is_closed = true;
        if (span.size)
            sink_write(&self->sink, span.data, span.size, true);
        sink_close(&self->sink, true);
    }
    return leave_with(self, 0);
}

/* In the child of a fork, where the file is the parent's. */
static PyObject *recorder_abandon(Recorder *self, PyObject *unused)
{
    self->is_closed = true;
    self->lock.heir = 0;
    sink_close(&self->sink, false);
    if (self->lock.depth)
        return Py_NewRef(Py_None);
    lock_take(&self->lock, thread_ident());
    return leave_with(self, 0);
}

static PyObject *recorder_exclusively(Recorder *self, PyObject *work)
{
    if (!enter_recorder(self))
        return Py_NewRef(Py_None);
    if (self->is_closed || self->is_busy)
        return leave_with(self, 0);
    self->is_busy = true;
    int status = recover(self);
    if (status == 0) {
        self->is_lost = true;
        status = discard(PyObject_CallNoArgs(work));
        self->is_lost = status < 0;
    }
    self->is_busy = false;
    return leave_with(self, status);
}

static PyObject *recorder_position(Recorder *self, PyObject *ident)
{
    uintptr_t key = PyLong_AsSize_t(ident);
    if (PyErr_Occurred())
        return NULL;
    Thread *thread = table_get(&self->threads, key);
    return Py_BuildValue("LL", (long long)(thread ? thread->place : 0), (long long)self->position);
}

static PyObject *recorder_frames(Recorder *self, PyObject *unused)
{
    PyObject *frames = PyList_New(0);
    Thread *thread = table_get(&self->threads, thread_ident());
    for (size_t depth = 0; frames && thread && depth < thread->stack.count; depth++)
        if (PyList_Append(frames, ((Frame *)thread->stack.items[depth])->frame) < 0)
            Py_CLEAR(frames);
    return frames;
}

/* The next three make several records, so they are for the host's use in an event, or under `exclusively`. */
static bool is_working(Recorder *self)
{
    if (self->is_busy && self->lock.owner == thread_ident())
        return true;
    PyErr_SetString(PyExc_RuntimeError, "the recorder was not entered");
    return false;
}

static PyObject *recorder_adopt(Recorder *self, PyObject *arguments)
{
    PyObject *frame, *link;
    int offset;
    if (!PyArg_ParseTuple(arguments, "O!Si", frame_type, &frame, &link, &offset) || !is_working(self))
        return NULL;
    return adopt_frame(self, frame, link, offset) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *recorder_drop(Recorder *self, PyObject *unused)
{
    return is_working(self) && drop_frame(self) == 0 ? Py_NewRef(Py_None) : NULL;
}

static PyObject *recorder_sweep(Recorder *self, PyObject *unused)
{
    return is_working(self) && sweep(self) == 0 ? Py_NewRef(Py_None) : NULL;
}

static PyObject *check_mapping(PyObject *module, PyObject *argument)
{
    PyObject *path;
    if (!PyUnicode_FSConverter(argument, &path))
        return NULL;
    int error = sink_check(PyBytes_AsString(path));
    Py_DECREF(path);
    errno = error;
    return error ? PyErr_SetFromErrno(PyExc_OSError) : Py_NewRef(Py_None);
}

#define METHOD(name, function, flags) {name, (PyCFunction)(void (*)(void))function, flags, NULL}

static PyMethodDef recorder_methods[] = {
    METHOD("write", recorder_write, METH_O),
    METHOD("close", recorder_close, METH_O),
    METHOD("abandon", recorder_abandon, METH_NOARGS),
    METHOD("exclusively", recorder_exclusively, METH_O),
    METHOD("position", recorder_position, METH_O),
    METHOD("frames", recorder_frames, METH_NOARGS),
    METHOD("adopt", recorder_adopt, METH_VARARGS),
    METHOD("drop", recorder_drop, METH_NOARGS),
    METHOD("sweep", recorder_sweep, METH_NOARGS),
    {NULL},
};

static PyType_Spec recorder_spec = {
    .name = "_recorder.Recorder",
    .basicsize = sizeof(Recorder),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){
        {Py_tp_new, recorder_new},
        {Py_tp_dealloc, recorder_free},
        {Py_tp_methods, recorder_methods},
        {Py_tp_getset, callback_attributes},
        {0},
    },
};

static void count_fork(void)
{
    generation++;
}

static int fill_module(PyObject *module)
{
    if (layout_choose() < 0 || callbacks_init() < 0)
        return -1;
    frame_type = Py_TYPE((PyObject *)PyEval_GetFrame());
    if ((errno = pthread_atfork(NULL, NULL, count_fork)))
        return discard(PyErr_SetFromErrno(PyExc_OSError));
    PyObject *type = PyType_FromSpec(&recorder_spec);
    int status = type ? PyModule_AddObjectRef(module, "Recorder", type) : -1;
    Py_XDECREF(type);
    return status;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_recorder",
    .m_methods = (PyMethodDef[]){METHOD("check_mapping", check_mapping, METH_O), {NULL}},
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, fill_module}, {0}},
};

PyMODINIT_FUNC PyInit__recorder(void)
{
    return PyModuleDef_Init(&definition);
}
