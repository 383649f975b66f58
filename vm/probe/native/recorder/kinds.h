/* The way to ../kinds.py, which decides how each value is read and written. The commonest answers are known here. */
#pragma once

#include "containers.h"
#include "text.h"
#include "witness.h"

/* ../kinds.py has the same numbers. */
typedef enum { ATOM, LIST, TUPLE, DICT, INSTANCE, CELL, CUSTOM, ASK } How;
enum { MOST_ITEMS = 256, LONGEST_TEXT = 500, LONGEST_ATOM = 1 << 16 };

typedef struct {
    How how;
    bool has_pairs;
    /* Whether it depends on the value, and not only on its type. */
    bool is_asked;
    /* For an INSTANCE, whether its class has MANAGED_DICT_FLAG. */
    bool has_managed_dict;
    /* The tuple that Python gave. It keeps the next two alive. `reader` is for CUSTOM. */
    PyObject *source;
    PyObject *label, *reader;
    WitnessPlan plan;
} Kind;

typedef struct {
    PyObject *source, *secrets, *secret_names;
    /* By the address of a class, which `source` keeps alive. */
    Table of_types;
    /* By the address of an exception's class, which the host keeps alive: what stands before the message. */
    Table exception_heads;
} Kinds;

int kinds_init(Kinds *kinds, PyObject *host);
void kinds_clear(Kinds *kinds);

/* The caller releases `kind->source`, which is NULL for an atom. */
int kind_of(Kinds *kinds, PyObject *value, Kind *kind);
/* For a value of a type whose kind is asked: true only if it is surely no atom. Runs no Python. */
bool is_surely_object(PyObject *value, const Kind *last_kind);
/* Whether the strings under this name are masked, or -1. */
int is_secret_name(Kinds *kinds, PyObject *name);
int put_atom(Text *text, Kinds *kinds, PyObject *value, bool is_secret);
/* The field `exception`, as `Host.exception` gives it. */
int put_exception(Text *text, Kinds *kinds, PyObject *host, PyObject *error);
/* The label of an object that a scan had no budget left for. */
int put_unknown(Text *text, Kinds *kinds, PyObject *value);
