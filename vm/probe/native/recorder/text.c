#include "text.h"

enum { SPARE = 4096 };

bool text_grow(Text *text, size_t extra)
{
    size_t capacity = 2 * (text->length + extra) + SPARE;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->has_failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

int text_check(Text *text)
{
    if (LIKELY(!text->has_failed))
        return 0;
    text->has_failed = false;
    PyErr_NoMemory();
    return -1;
}

void text_clear(Text *text)
{
    free(text->data);
    *text = (Text){0};
}

const char DIGIT_PAIRS[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                           "34353637383940414243444546474849505152535455565758596061626364656667"
                           "6869707172737475767778798081828384858687888990919293949596979899";

static inline char *emit_four_digits(char *out, uint32_t number)
{
    return emit(emit(out, DIGIT_PAIRS + 2 * (number / 100), 2), DIGIT_PAIRS + 2 * (number % 100), 2);
}

static inline char *emit_up_to_four_digits(char *out, uint32_t number)
{
    if (number < 100)
        return emit_number(out, number);
    if (number >= 1000)
        return emit_four_digits(out, number);
    *out = '0' + number / 100;
    return emit(out + 1, DIGIT_PAIRS + 2 * (number % 100), 2);
}

/* No number that is written is so far below zero that it cannot be negated. */
char *emit_long_number(char *out, int64_t number)
{
    if (UNLIKELY(number < 0))
        return emit_number(EMIT(out, "-"), -number);
    if (number < 10000)
        return emit_up_to_four_digits(out, number);
    if (number < 100000000)
        return emit_four_digits(emit_up_to_four_digits(out, (uint32_t)number / 10000), (uint32_t)number % 10000);
    return emit_four_digits(emit_long_number(out, number / 10000), number % 10000);
}
