/* The recorder's memory of code, frames and globals. A port of ../frames.py. */
#pragma once

#include "dicts.h"
#include "heap.h"

/* ../codes.py has the same numbers. */
enum { AGAIN = 1, RETURNS = 2, YIELDS = 4, STARTS = 8 };
enum { FUNCTION, MODULE, CLASS_BODY };

/* How a variable is written. One that is not shown has no `text.data`. */
typedef struct {
    Span text;
    bool is_secret;
} Key;

typedef struct {
    PyObject *name;
    /* What the host gave, which keeps `key` alive. */
    PyObject *source;
    Key key;
    Item item;
    Seen seen;
    DictHint hint;
} Global;

typedef struct {
    PyObject *namespace;
    /* Every Global, in the order of first sight. A dict gives their addresses by name. */
    Vector globals;
    PyObject *by_name;
    /* The same by the address of the name, which is quicker, and nearly always enough. */
    Table by_address;
} Module;

typedef struct {
    /* Its frames, and the recorder's table. */
    size_t holders;
    /* Whether it has left that table. */
    bool is_replaced;
    /* `facts` is from `Host.register`, and keeps the spans alive. */
    PyObject *code, *facts;
    Span label, marks;
    int kind;
    Module *module;
    Vector globals;
    /* A class body has one more key than slots, for its namespace. */
    size_t slot_count, key_count;
    Key keys[];
} Code;

enum { NOT_RAISING = -2 };

/* It holds the program's frame only while that runs. */
typedef struct {
    PyObject *frame, *namespace;
    Code *code;
    int64_t number;
    /* The number as text, since every record begins with it. */
    char digits[LONGEST_NUMBER];
    size_t digit_count;
    /* The offset of an exception that no line has followed yet. */
    int raising;
    Item items[];
} Frame;

void module_free(void *module);
/* Makes sure that `module->globals` has every name in the namespace. */
int module_learn_names(Module *module, PyObject *host);

/* `modules` gains the code's module, if that is new. */
Code *code_new(PyObject *code, PyObject *facts, Vector *modules, PyObject *host);
void code_release(void *code);

static inline int code_mark(const Code *code, int offset)
{
    Py_ssize_t index = offset < 0 ? 0 : offset / 2 + 1;
    return index < code->marks.size ? code->marks.data[index] : 0;
}

Frame *frame_new(PyObject *frame, Code *code, int64_t number);
void frame_free(void *frame);
