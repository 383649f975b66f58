/* Python 3.11 moves a call's arguments from the caller's operand stack into the new frame. With an evaluator it copies
 * them, and the caller keeps its references until the call ends. A program could tell: `del argument` would free
 * nothing, and pandas counts an argument's references to warn of chained assignment.
 *
 * So the caller's references are exchanged for None here. A running frame does not record the height of its operand
 * stack, but that is the same each time an instruction runs, and one pass over the bytecode finds it for every call.
 */
#include "arguments.h"

PyAPI_FUNC(int) PyCompile_OpcodeStackEffectWithJump(int opcode, int argument, int is_jumping);

enum { CACHE = 0, RETURN_GENERATOR = 75, EXTENDED_ARG = 144, CALL = 171, UNKNOWN = -1 };
/* By opcode: those that may jump forwards, and those after which the next instruction does not run. */
static const bool jumps_forwards[256] = {[93] = 1, [110] = 1, [111] = 1, [112] = 1, [114] = 1,
                                         [115] = 1, [123] = 1, [128] = 1, [129] = 1};
static const bool ends_flow[256] = {[83] = 1, [110] = 1, [119] = 1, [130] = 1, [134] = 1, [140] = 1};

/* There is one for each instruction. A call's two slots before the arguments hold NULL and the function, or a method's
 * function and its object. `end` is zero for any other instruction. */
typedef struct {
    uint16_t first, end;
} Slots;

static Py_ssize_t slots_index = -1;

int prepare_arguments(void)
{
    PyObject *code = ((Thread11 *)PyThreadState_Get())->running->frame->code;
    PyObject *size = PyObject_GetAttrString((PyObject *)Py_TYPE(code), "__basicsize__");
    bool is_known = size && PyLong_AsSize_t(size) == offsetof(Code11, instructions);
    Py_XDECREF(size);
    if (is_known && (slots_index >= 0 || (slots_index = _PyEval_RequestCodeExtraIndex(free)) >= 0))
        return 0;
    PyErr_SetString(PyExc_ImportError, "this build of Python lays its code out in an unknown way");
    return -1;
}

/* A row of the exception table is four numbers, in groups of six bits: start, length, handler, and height. */
static void note_handlers(PyObject *table, int *heights, Py_ssize_t count)
{
    const uint8_t *bytes = (const uint8_t *)PyBytes_AsString(table);
    unsigned row[4] = {0}, column = 0;
    for (Py_ssize_t index = 0; index < PyBytes_Size(table); index++) {
        row[column] = row[column] << 6 | (bytes[index] & 63);
        if (bytes[index] & 64 || ++column < 4)
            continue;
        if (row[2] < count)
            heights[row[2]] = (row[3] >> 1 & UINT16_MAX) + (row[3] & 1) + 1;
        memset(row, 0, sizeof row);
        column = 0;
    }
}

static void find_calls(Code11 *code, const uint8_t *bytes, int *heights, Slots *slots, Py_ssize_t count)
{
    int height = 0;
    unsigned argument = 0;
    for (Py_ssize_t index = 0; index < count; index++) {
        int opcode = bytes[2 * index];
        argument |= bytes[2 * index + 1];
        if (heights[index] != UNKNOWN)
            height = heights[index];
        if (height != UNKNOWN && opcode != CACHE && argument <= UINT16_MAX) {
            /* By Python's reckoning the arguments have left the stack already, at PRECALL. */
            int end = code->variables + height + argument;
            if (opcode == CALL && height >= 2 && height + (int)argument <= code->stack_size && end <= UINT16_MAX)
                slots[index] = (Slots){code->variables + height - 2, end};
            if (jumps_forwards[opcode] && index + 1 + argument < count)
                heights[index + 1 + argument] = height + PyCompile_OpcodeStackEffectWithJump(opcode, argument, 1);
            /* A generator starts with the value that it was sent. */
            int effect = opcode == RETURN_GENERATOR ? 1 : PyCompile_OpcodeStackEffectWithJump(opcode, argument, 0);
            height = ends_flow[opcode] || effect > UINT16_MAX || height + effect < 0 ? UNKNOWN : height + effect;
        } else if (opcode != CACHE)
            height = UNKNOWN;
        argument = opcode == EXTENDED_ARG ? argument << 8 : 0;
    }
}

/* Works the slots out, and keeps them in the code object. NULL if there is no memory. */
static __attribute__((noinline)) Slots *study(Code11 *code)
{
    Py_ssize_t count = code->head.ob_size;
    PyObject *bytes = PyObject_GetAttrString((PyObject *)code, "co_code");
    Slots *slots = calloc(count, sizeof *slots);
    int *heights = malloc(count * sizeof *heights);
    if (bytes && slots && heights && _PyCode_SetExtra((PyObject *)code, slots_index, slots) == 0) {
        for (Py_ssize_t index = 0; index < count; index++)
            heights[index] = UNKNOWN;
        note_handlers(code->exception_table, heights, count);
        find_calls(code, (const uint8_t *)PyBytes_AsString(bytes), heights, slots, count);
    } else {
        PyErr_Clear();
        free(slots);
        slots = NULL;
    }
    Py_XDECREF(bytes);
    free(heights);
    return slots;
}

/* Whether the value is one of a starting frame's parameters, or is among its starred ones. */
static bool was_given(Frame11 *callee, PyObject *value)
{
    for (int index = 0; index < ((Code11 *)callee->code)->variables; index++) {
        PyObject *held = callee->slots[index], *item;
        if (held == value)
            return true;
        if (index < ((Code11 *)callee->code)->parameters[0] || !held)
            continue;
        for (Py_ssize_t at = 0; PyTuple_CheckExact(held) && at < PyTuple_Size(held); at++)
            if (PyTuple_GetItem(held, at) == value)
                return true;
        for (Py_ssize_t at = 0; PyDict_CheckExact(held) && PyDict_Next(held, &at, NULL, &item);)
            if (item == value)
                return true;
    }
    return false;
}

void hand_arguments_over(Frame11 *caller, Frame11 *callee)
{
    if (!caller || callee->instruction >= ((Code11 *)callee->code)->instructions)
        return; /* It is a generator that goes on. */
    Code11 *code = (Code11 *)caller->code;
    Py_ssize_t index = caller->instruction - code->instructions;
    Slots *all = extra_of(caller->code, slots_index);
    if (index < 0 || (!all && !(all = study(code))) || !all[index].end)
        return;
    PyObject **slot = caller->slots + all[index].first, **end = caller->slots + all[index].end;
    if (!*slot)
        slot++;
    if (*slot != callee->function)
        return; /* A C function, or a finalizer, stands between the two. */
    /* A signal's handler can run just after a call that returned that very handler. The slots above that result are
     * stale by then, and are told by not being the handler's arguments. */
    for (PyObject **each = slot + 1; each < end; each++)
        if (!was_given(callee, *each))
            return;
    /* The callee holds each one too, so no finalizer runs here. */
    while (++slot < end) {
        Py_INCREF(Py_None);
        Py_DECREF(*slot);
        *slot = Py_None;
    }
}
