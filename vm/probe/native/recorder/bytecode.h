/* What the recorder must know about each instruction of a code object. */
#pragma once

#include "text.h"

/* What an instruction can do that the recorder has to look at. */
typedef enum {
    NO_ACTION, CALL, CALL_WITH_NAMES, CALL_SPREAD, STORE_ATTRIBUTE, DELETE_ATTRIBUTE, STORE_ITEM, DELETE_ITEM,
    STORE_SLICE, IN_PLACE, LOAD_ITEM, LOAD_ATTRIBUTE, LOAD_DICT, ENTER_CONTEXT, STORE_CELL, STORE_GLOBAL, STORE_NAME,
    IMPORT, IMPORT_ALL, ACTION_COUNT,
} Action;

enum {
    /* A line event here is a statement coming back to finish. */
    AGAIN = 1,
    RETURNS = 2,
    YIELDS = 4,
    /* It lies before the code's first real instruction. */
    STARTS = 8,
    /* A conditional jump on the same line leads here. */
    BRANCH = 16,
    /* Its statement mentions a secret name. */
    SECRET = 32,
    /* Some instruction on its line needs an event. */
    BUSY_LINE = 64,
    /* Some instruction on its line binds or unbinds a variable. */
    BINDING_LINE = 128,
    /* It calls a global or built-in name. */
    CALLS_GLOBAL = 256,
};

enum { NO_INSTRUCTION = -1 };
/* Where a result is found, besides in the variable with a given index. */
enum { ON_THE_STACK = -1, RETURNED = -2 };

/* There is one for each two bytes of the bytecode. An instruction's action is on its first EXTENDED_ARG, if any. */
typedef struct {
    /* A bit for each of the first 64 variables that is surely stored between a line event here and the next. */
    uint64_t stored;
    int32_t line;
    /* The offset of the instruction that has the action, and its argument. For a call, the number of its operands. */
    int32_t ip, argument;
    /* The offset of the instruction before this one, if its result is wanted, which is then the top operand. */
    int32_t producer;
    /* The operand stack's height, or -1 if the instruction cannot be reached. Not known on 3.11. */
    int16_t height;
    /* Where its action's result goes. Only one that stays ON_THE_STACK needs an event of its own. */
    int16_t destination;
    uint16_t marks;
    uint8_t action;
    /* How many times in a row its result has told nothing new. */
    uint8_t dull_runs;
    uint8_t opcode;
} Site;

static inline bool is_busy_site(const Site *site)
{
    return site->action || site->producer != NO_INSTRUCTION || site->marks & BRANCH;
}

typedef struct {
    Site *sites;
    size_t site_count;
    /* The code's `co_names`, and for each whether it is used as a global. */
    PyObject *names;
    bool *is_global;
} Bytecode;

/* `names` is `opcode.opname`. */
int learn_opcodes(PyObject *names);
const char *opcode_name(uint8_t opcode);
/* Fills in `bytecode`, and puts the fields `uses`, `instructions`, `spans` and `reads` of the `code` record. */
int analyse_code(Bytecode *bytecode, Text *record, PyObject *code, PyObject *variables, bool is_module);
void bytecode_clear(Bytecode *bytecode);
