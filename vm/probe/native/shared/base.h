/* What every C file of the probe starts from.
 *
 * Unless its comment says otherwise, a function that fails gives -1 or NULL, with a Python exception set. Any call
 * into Python can let other threads run, so no borrowed reference to an object of the program is kept across one.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Not Python's allocator, so that the program's `tracemalloc` does not count it. */
static inline void *allocate_zeroed(size_t size)
{
    void *memory = calloc(1, size);
    return memory ? memory : PyErr_NoMemory();
}

static inline void *allocate(size_t size)
{
    void *memory = malloc(size ? size : 1);
    return memory ? memory : PyErr_NoMemory();
}

/* For a call whose result does not matter. */
static inline int discard(PyObject *result)
{
    Py_XDECREF(result);
    return result ? 0 : -1;
}
