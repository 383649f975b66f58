#include "observer.h"

#include <structmember.h>

/* Every version has it, though the stable ABI's headers do not declare it. */
PyAPI_FUNC(int) PyCode_Addr2Line(void *code, int offset);

enum { HAS_VECTORCALL = 1 << 11 };

PyObject *event_names[OTHER_EVENT], *disable;
PyTypeObject *frame_type;
size_t innermost_frame_place;
bool is_innermost_frame_indirect;

static PyTypeObject *callback_type;
static PyObject *filename_name;

Observer *observer_new(PyTypeObject *type, PyObject *context)
{
    PyObject *study, *report, *parked, *own_threads;
    if (!PyArg_ParseTuple(context, "OOO!O!", &study, &report, &PyDict_Type, &parked, &PySet_Type, &own_threads))
        return NULL;
    PyObject *foreign_files = PySet_New(NULL);
    Observer *self = foreign_files ? (Observer *)PyType_GenericAlloc(type, 0) : NULL;
    if (!self) {
        Py_XDECREF(foreign_files);
        return NULL;
    }
    self->study = Py_NewRef(study);
    self->report = Py_NewRef(report);
    self->parked = Py_NewRef(parked);
    self->own_threads = Py_NewRef(own_threads);
    self->foreign_files = foreign_files;
    return (Observer *)Py_NewRef((PyObject *)self);
}

PyObject *callback_new(PyObject *observer, void *function)
{
    Callback *self = (Callback *)PyType_GenericAlloc(callback_type, 0);
    if (!self)
        return NULL;
    self->function = function;
    self->observer = (Observer *)observer;
    return Py_NewRef((PyObject *)self);
}

static PyObject *callback_call(Callback *self, PyObject *arguments, PyObject *keywords)
{
    return self->function(self, tuple_items(arguments), Py_SIZE(arguments), NULL);
}

int trace_event(PyObject *const *arguments, size_t count)
{
    if (!has_arguments(count, 3))
        return -1;
    if (!Py_IS_TYPE(arguments[0], frame_type)) {
        PyErr_SetString(PyExc_TypeError, "the trace function takes a frame");
        return -1;
    }
    switch (PyUnicode_ReadChar(arguments[1], 0)) {
    case 'c':
        return CALL;
    case 'l':
        return LINE;
    case 'r':
        return RETURN;
    case 'e':
        return EXCEPTION;
    default:
        return PyErr_Occurred() ? -1 : OTHER_EVENT;
    }
}

int report_outcome(PyObject *result)
{
    if (result) {
        bool is_true = result == Py_True;
        Py_DECREF(result);
        return is_true;
    }
    /* Observing must take nothing from the program's depth. Any other exception is one of its signal handlers'. */
    if (!PyErr_ExceptionMatches(PyExc_RecursionError))
        return -1;
    PyErr_Clear();
    return TOO_DEEP;
}

static Code *code_new(PyObject *object, PyObject *facts)
{
    int start, can_run_long, first_line, line_count, instruction_count;
    if (!PyArg_ParseTuple(facts, "ipiii", &start, &can_run_long, &first_line, &line_count, &instruction_count))
        return NULL;
    Code *code = allocate_zeroed(sizeof(Code) + instruction_count * sizeof(int) + line_count * sizeof(Site));
    if (!code)
        return NULL;
    *code = (Code){Py_NewRef(object), start, can_run_long, false, first_line, line_count, instruction_count};
    code->lines = (int *)(code + 1);
    code->sites = (Site *)(code->lines + instruction_count);
    return code;
}

static Lookup remember_code(Observer *self, PyObject *code, PyObject *facts, Code **found)
{
    /* Another thread may have done so while Python ran. */
    if ((*found = table_get(&self->codes, (uintptr_t)code)))
        return FOUND;
    *found = code_new(code, facts);
    return *found && table_set(&self->codes, (uintptr_t)code, *found) == 0 ? FOUND : FAILED;
}

Lookup observer_study(Observer *self, PyObject *code, PyObject *frame, Code **found)
{
    PyObject *filename = PyObject_GetAttr(code, filename_name);
    int is_foreign = filename ? PySet_Contains(self->foreign_files, filename) : -1;
    Lookup lookup = is_foreign < 0 ? FAILED : is_foreign ? FOREIGN : UNKNOWN;
    if (!is_foreign && (frame || (frame = (PyObject *)PyEval_GetFrame())) && frame_code(frame) == code) {
        PyObject *facts = PyObject_CallFunctionObjArgs(self->study, frame, NULL);
        if (!facts)
            lookup = report_outcome(NULL) < 0 ? FAILED : UNKNOWN;
        else if (facts == Py_None)
            lookup = PySet_Add(self->foreign_files, filename) < 0 ? FAILED : FOREIGN;
        else
            lookup = remember_code(self, code, facts, found);
        Py_XDECREF(facts);
    }
    Py_XDECREF(filename);
    return lookup;
}

bool observer_check_thread(Observer *self, uintptr_t thread)
{
    PyObject *ident = PyLong_FromSize_t(thread);
    if (!ident) {
        PyErr_Clear();
        return false;
    }
    bool is_program = !PySet_Contains(self->own_threads, ident) && !PyDict_Contains(self->parked, ident);
    Py_DECREF(ident);
    if (is_program)
        self->program_thread = thread;
    return is_program;
}

int code_line_at(Code *code, int offset)
{
    if (offset < 0 || offset / 2 >= code->instruction_count)
        return -1;
    int *line = &code->lines[offset / 2];
    return *line ? *line : (*line = PyCode_Addr2Line(code->object, offset));
}

static void find_innermost_frame(PyObject *frame)
{
    enum { C_FRAME_IN_3_12 = 7, SEARCHED_WORDS = 12 };
    uintptr_t **state = (uintptr_t **)PyThreadState_Get();
    is_innermost_frame_indirect = Py_Version >> 16 == 0x030C;
    if (is_innermost_frame_indirect && *state[C_FRAME_IN_3_12] == (uintptr_t)frame_words(frame))
        innermost_frame_place = C_FRAME_IN_3_12;
    for (size_t place = SEARCHED_WORDS; !is_innermost_frame_indirect && place; place--)
        if (state[place] == frame_words(frame))
            innermost_frame_place = place;
}

int observers_init(void)
{
    static const char *const NAMES[OTHER_EVENT] = {"call", "line", "return", "yield", "exception"};
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callback, function), READONLY}, {NULL}};
    static PyType_Slot slots[] = {{Py_tp_call, callback_call}, {Py_tp_members, members}, {0}};
    static PyType_Spec spec = {
        .name = "_langdebug_probe.Callback",
        .basicsize = sizeof(Callback),
        .flags = HAS_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    for (Event event = CALL; event < OTHER_EVENT; event++)
        if (!(event_names[event] = PyUnicode_InternFromString(NAMES[event])))
            return -1;
    if (!(filename_name = PyUnicode_InternFromString("co_filename")))
        return -1;
    frame_type = Py_TYPE((PyObject *)PyEval_GetFrame());
    find_innermost_frame((PyObject *)PyEval_GetFrame());
    PyObject *monitoring = PySys_GetObject("monitoring");
    disable = monitoring ? PyObject_GetAttrString(monitoring, "DISABLE") : Py_NewRef(Py_None);
    return disable && (callback_type = (PyTypeObject *)PyType_FromSpec(&spec)) ? 0 : -1;
}
