/* The module `_recorder`: the class `Recorder`, with the methods of the one in ../../plugins/recording/pure.py. */

#include "recorder.h"

#include <errno.h>

unsigned generation;
PyTypeObject *frame_type, *method_wrapper_type;

static PyObject *recorder_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *host, *path, *parked, *words, *secrets;
    const char *level;
    long long limit, segment_size, start_time;
    if (!PyArg_ParseTuple(
            arguments, "OO&LLsLO!O!O!", &host, PyUnicode_FSConverter, &path, &limit, &segment_size, &level, &start_time,
            &PyDict_Type, &parked, &PyTuple_Type, &words, &PySet_Type, &secrets))
        return NULL;
    Recorder *self = (Recorder *)PyType_GenericAlloc(type, 0);
    if (!self) {
        Py_DECREF(path);
        return NULL;
    }
    self->host = Py_NewRef(host);
    self->path = path;
    self->parked = Py_NewRef(parked);
    self->level = !strcmp(level, "call") ? CALL_LEVEL : !strcmp(level, "op") ? OP_LEVEL : LINE_LEVEL;
    self->start_time = start_time;
    self->generation = generation;
    self->problem = WRITTEN;
    self->segments = (Segments){segment_size, .number = 1};
    self->credit = FIRST_CREDIT;
    self->next_sweep = FIRST_SWEEP;
    self->epoch = 1;
    sink_init(&self->sink, PyBytes_AsString(path), limit);
    text_reserve(&self->text, LONGEST_HEAD);
    if (text_check(&self->text) < 0 || atoms_init(words, secrets) < 0)
        Py_CLEAR(self);
    else
        heap_watch(&self->heap);
    return (PyObject *)self;
}

static void recorder_free(Recorder *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    sink_close(&self->sink, self->generation == generation);
    let_go(self);
    heap_abandon(&self->heap);
    Py_XDECREF(self->host);
    Py_DECREF(self->path);
    Py_DECREF(self->parked);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* Does a piece of work as an event of its own or, if the host was asked and is calling back, within that event. */
#define IN_A_TURN(self, work)                                                            \
    Thread *thread = is_over(self) ? NULL : table_get(&self->threads, thread_ident()); \
    if (thread && thread->is_busy) {                                                     \
        if (!thread->is_visiting && !self->is_lost && (self->thread = thread) && (work) < 0) { \
            PyErr_Clear();                                                               \
            self->is_lost = true;                                                        \
        }                                                                                \
    } else if (!is_over(self) && (thread = begin_any_turn(self, PyThreadState_Get(), false))) { \
        thread->raises_later = false;                                                    \
        if (end_turn(self, thread, self->is_lost ? 0 : (work)) < 0)                      \
            return NULL;                                                                 \
    }

/* Gives the record's position. */
static PyObject *recorder_write(Recorder *self, PyObject *data)
{
    if (!PyBytes_Check(data))
        return PyErr_Format(PyExc_TypeError, "a record is bytes");
    /* An `age` counts back from its record, so rows that have one must not be overtaken. */
    if (!is_over(self) && self->draft.has_age)
        write_draft(self);
    write_record(self, bytes_of(data), Py_SIZE(data));
    return PyLong_FromLongLong(self->position - 1);
}

static PyObject *recorder_close(Recorder *self, PyObject *last)
{
    if (!PyBytes_Check(last))
        return PyErr_Format(PyExc_TypeError, "a record is bytes");
    if (!is_over(self)) {
        self->is_closed = true;
        if (Py_SIZE(last))
            sink_write(&self->sink, bytes_of(last), Py_SIZE(last), true);
        sink_close(&self->sink, true);
        if (!self->busy_count)
            let_go(self);
    }
    return Py_NewRef(Py_None);
}

/* In the child of a fork, where the file is the parent's. What a lost thread was changing is left as it is. */
static PyObject *recorder_abandon(Recorder *self, PyObject *unused)
{
    self->is_closed = true;
    sink_close(&self->sink, false);
    heap_abandon(&self->heap);
    return Py_NewRef(Py_None);
}

/* In a checkpoint's copy, which is a fork's child but carries the recording on. Gives zero or the error number. */
static PyObject *recorder_take_over(Recorder *self, PyObject *unused)
{
    self->generation = generation;
    return PyLong_FromLong(sink_cut_back(&self->sink));
}

static PyObject *recorder_position(Recorder *self, PyObject *ident)
{
    uintptr_t key = PyLong_AsSize_t(ident);
    if (PyErr_Occurred())
        return NULL;
    Thread *thread = table_get(&self->threads, key);
    return Py_BuildValue("LL", (long long)(thread ? thread->place : 0), (long long)self->position);
}

static PyObject *recorder_depths(Recorder *self, PyObject *frames)
{
    if (!PyList_Check(frames))
        return PyErr_Format(PyExc_TypeError, "the frames are not in a list");
    Thread *thread = is_over(self) ? NULL : table_get(&self->threads, thread_ident());
    Table depths = {0};
    intptr_t count = 0;
    int status = 0;
    for (Frame *frame = thread ? thread->top : NULL; frame && status == 0; frame = frame->caller)
        status = table_set(&depths, (uintptr_t)frame->raw, frame), frame->rank = ++count;
    /* No object is made until the stack has been read, because a collection could change it. */
    Py_ssize_t index = 0;
    Frame *found = NULL;
    for (; status == 0 && index < Py_SIZE(frames); index++) {
        PyObject *frame = list_items(frames)[index];
        found = Py_IS_TYPE(frame, frame_type) ? table_get(&depths, (uintptr_t)frame_words(frame)) : NULL;
        if (found && found->code->object == frame_code(frame))
            break;
        found = NULL;
    }
    table_clear(&depths, NULL);
    return status < 0 ? NULL : Py_BuildValue("nn", index, found ? found->rank - 1 : count);
}

static PyObject *recorder_adopt(Recorder *self, PyObject *arguments)
{
    PyObject *frame, *link;
    int offset;
    if (!PyArg_ParseTuple(arguments, "O!Si", frame_type, &frame, &link, &offset))
        return NULL;
    IN_A_TURN(self, adopt_frame(self, thread, frame, link, offset))
    return Py_NewRef(Py_None);
}

static PyObject *recorder_drop(Recorder *self, PyObject *unused)
{
    IN_A_TURN(self, drop_frame(self, thread))
    return Py_NewRef(Py_None);
}

static PyObject *recorder_sweep(Recorder *self, PyObject *unused)
{
    IN_A_TURN(self, sweep(self, thread, true))
    return Py_NewRef(Py_None);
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

static PyObject *set_opcode_names(PyObject *module, PyObject *names)
{
    return learn_opcodes(names) < 0 ? NULL : Py_NewRef(Py_None);
}

#define METHOD(name, function, flags) {name, (PyCFunction)(void (*)(void))function, flags, NULL}

static PyMethodDef recorder_methods[] = {
    METHOD("write", recorder_write, METH_O),
    METHOD("close", recorder_close, METH_O),
    METHOD("abandon", recorder_abandon, METH_NOARGS),
    METHOD("take_over", recorder_take_over, METH_NOARGS),
    METHOD("position", recorder_position, METH_O),
    METHOD("find_known", recorder_depths, METH_O),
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
    if (layout_choose() < 0 || frame_layout_choose() < 0 || item_layout_choose() < 0 || callbacks_init() < 0)
        return -1;
    frame_type = Py_TYPE((PyObject *)PyEval_GetFrame());
    PyObject *wrapper = PyObject_GetAttrString(Py_None, "__repr__");
    method_wrapper_type = wrapper ? Py_TYPE(wrapper) : NULL;
    if (discard(wrapper) < 0)
        return -1;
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
    .m_methods = (PyMethodDef[]){
        METHOD("check_mapping", check_mapping, METH_O), METHOD("set_opcode_names", set_opcode_names, METH_O), {NULL}},
    .m_slots = (PyModuleDef_Slot[]){{Py_mod_exec, fill_module}, {0}},
};

PyMODINIT_FUNC PyInit__recorder(void)
{
    return PyModuleDef_Init(&definition);
}
