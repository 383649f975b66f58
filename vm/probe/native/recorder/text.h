/* JSON text under construction. A lack of memory is noted, and reported once by `text_check`. */
#pragma once

#include "base.h"

typedef struct {
    char *data;
    size_t length, capacity;
    bool has_failed;
} Text;

/* False, with no exception, if there is no room to be had. */
bool text_grow(Text *text, size_t extra);
int text_check(Text *text);
void text_clear(Text *text);

static inline bool text_reserve(Text *text, size_t extra)
{
    return LIKELY(text->capacity - text->length > extra) || text_grow(text, extra);
}

/* The `emit` functions write at a cursor that has room, and give the next. A run of them keeps it in a register. */

static inline char *emit(char *out, const char *data, size_t size)
{
    memcpy(out, data, size);
    return out + size;
}

#define EMIT(out, literal) emit(out, "" literal, sizeof(literal) - 1)

enum { LONGEST_NUMBER = 24 };

/* The digits of 0 to 99, each with a leading zero. */
extern const char DIGIT_PAIRS[];

char *emit_long_number(char *out, int64_t number);

static inline char *emit_number(char *out, int64_t number)
{
    if ((uint64_t)number < 10) {
        *out = '0' + number;
        return out + 1;
    }
    return (uint64_t)number < 100 ? emit(out, DIGIT_PAIRS + 2 * number, 2) : emit_long_number(out, number);
}

static inline void put(Text *text, const char *data, size_t size)
{
    if (text_reserve(text, size)) {
        size_t length = text->length;
        text->length = length + size;
        memcpy(text->data + length, data, size);
    }
}

#define PUT(text, literal) put(text, "" literal, sizeof(literal) - 1)

static inline void put_number(Text *text, int64_t number)
{
    if (text_reserve(text, LONGEST_NUMBER)) {
        char *data = text->data;
        text->length = emit_number(data + text->length, number) - data;
    }
}

/* Before an element of an array. `text` is empty or ends with the opening bracket if it is the first. */
static inline void put_comma(Text *text)
{
    if (text->length && text->data[text->length - 1] != '[')
        PUT(text, ",");
}

static inline const char *bytes_of(PyObject *bytes)
{
    enum { BYTES_HEADER = 32 };
    return (char *)bytes + BYTES_HEADER;
}

static inline void put_bytes(Text *text, PyObject *bytes)
{
    put(text, bytes_of(bytes), Py_SIZE(bytes));
}

#define PUT_FIELD(text, name, number) (PUT(text, ",\"" name "\":"), put_number(text, number))
