#include "atoms.h"

#include <math.h>

enum { MOST_BITS = 2100, SHORTEST_SECRET = 6, MOST_SECRETS = 1000, LONGEST_NAME = 80 };
static const long long EXACT_INTEGERS = 1LL << 53;

static PyObject *secret_words, *secrets;
/* By a letter, modulo 32: a bit for each letter that follows it at the start of a secret word. */
static uint32_t word_starts[32];
/* The integers that are just too long to be written. */
static PyObject *upper_bound, *lower_bound;

int atoms_init(PyObject *words, PyObject *masked)
{
    Py_XDECREF(secret_words);
    Py_XDECREF(secrets);
    secret_words = Py_NewRef(words);
    secrets = Py_NewRef(masked);
    for (Py_ssize_t index = 0; index < Py_SIZE(words); index++) {
        const char *word = ascii_of(tuple_items(words)[index]);
        word_starts[word[0] & 31] |= 1u << (word[1] & 31);
    }
    if (!upper_bound && (upper_bound = PyObject_CallMethod(Py_True, "__lshift__", "i", MOST_BITS)))
        lower_bound = PyNumber_Negative(upper_bound);
    return lower_bound ? 0 : -1;
}

bool is_short_integer(PyObject *value)
{
    /* The word after the header counts the digits: with a sign on 3.11, and later in eighths. Both are small. */
    enum { SURELY_SHORT = 64 };
    if (LIKELY(word_of(value, 2) < SURELY_SHORT))
        return true;
    return PyObject_RichCompareBool(value, upper_bound, Py_LT) && PyObject_RichCompareBool(value, lower_bound, Py_GT);
}

static bool starts_with_secret_word(const char *text)
{
    for (Py_ssize_t index = 0; index < Py_SIZE(secret_words); index++) {
        PyObject *word = tuple_items(secret_words)[index];
        if (text[0] == ascii_of(word)[0] && !strncmp(text, ascii_of(word), string_length(word)))
            return true;
    }
    return false;
}

bool is_secret_name(PyObject *name)
{
    if (!PyUnicode_CheckExact(name) || string_length(name) < SHORTEST_SECRET || !Py_SIZE(secret_words))
        return false;
    char plain[LONGEST_NAME + 1];
    const char *ascii = ascii_of(name);
    size_t count = 0, length = string_length(name) < LONGEST_NAME ? string_length(name) : LONGEST_NAME;
    for (size_t index = 0; index < length; index++) {
        Py_UCS4 letter = ascii ? (Py_UCS4)ascii[index] : PyUnicode_ReadChar(name, index);
        plain[count] = letter > 127 ? '?' : letter | 0x20;
        count += letter != '_' && letter != '-';
    }
    plain[count] = 0;
    for (size_t index = 0; index + SHORTEST_SECRET <= count; index++)
        if (word_starts[plain[index] & 31] >> (plain[index + 1] & 31) & 1 && starts_with_secret_word(plain + index))
            return true;
    return false;
}

void note_secret(PyObject *value)
{
    if (PyUnicode_CheckExact(value) && string_length(value) >= SHORTEST_SECRET && PySet_Size(secrets) < MOST_SECRETS
        && PySet_Add(secrets, value) < 0)
        PyErr_Clear();
}

bool has_secrets(void)
{
    return word_of(secrets, SET_LENGTH);
}

/* As Python's `json` does without `ensure_ascii`. */
static inline char *emit_character(char *out, Py_UCS4 point)
{
    static const char SHORT_ESCAPES[' '] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r'};
    if (LIKELY(point >= ' ' && point < 0x80)) {
        if (UNLIKELY(point == '"' || point == '\\'))
            *out++ = '\\';
        *out++ = point;
    } else if (point < ' ' && SHORT_ESCAPES[point]) {
        *out++ = '\\';
        *out++ = SHORT_ESCAPES[point];
    } else if (point < ' ') {
        out = EMIT(out, "\\u00");
        *out++ = '0' + (point >> 4);
        *out++ = "0123456789abcdef"[point & 15];
    } else {
        point = point >> 11 == 0x1B ? 0xFFFD : point;
        int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
        *out++ = (0xFF80 >> following) | point >> 6 * following;
        while (following--)
            *out++ = 0x80 | (point >> 6 * following & 0x3F);
    }
    return out;
}

enum { LONGEST_ESCAPE = 6 };

static void put_latin1(Text *text, const char *data, size_t size)
{
    if (!text_reserve(text, LONGEST_ESCAPE * size))
        return;
    char *out = text->data + text->length;
    for (size_t index = 0; index < size; index++)
        out = emit_character(out, (uint8_t)data[index]);
    text->length = out - text->data;
}

/* Not through the string's own UTF-8, which would stay with it and show in `sys.getsizeof`. */
void put_characters(Text *text, PyObject *string)
{
    size_t length = string_length(string);
    if (LIKELY(ascii_of(string))) {
        put_latin1(text, ascii_of(string), length);
    } else if (text_reserve(text, LONGEST_ESCAPE * length)) {
        for (size_t index = 0; index < length; index++)
            text->length = emit_character(text->data + text->length, PyUnicode_ReadChar(string, index)) - text->data;
    }
}

void put_string(Text *text, PyObject *string)
{
    PUT(text, "\"");
    put_characters(text, string);
    PUT(text, "\"");
}

static bool has_surrogates(PyObject *string)
{
    for (Py_ssize_t index = 0; !ascii_of(string) && index < string_length(string); index++)
        if (PyUnicode_ReadChar(string, index) >> 11 == 0x1B)
            return true;
    return false;
}

static void put_length(Text *text, PyObject *value)
{
    PUT(text, ",\"length\":");
    put_number(text, string_length(value));
    PUT(text, "}");
}

static void put_text(Text *text, PyObject *value, bool is_secret)
{
    if ((is_secret && string_length(value))
        || (UNLIKELY(has_secrets()) && string_length(value) >= SHORTEST_SECRET && PySet_Contains(secrets, value) > 0)) {
        PUT(text, "{\"type\":\"str\",\"redacted\":true}");
    } else if (LIKELY(!has_surrogates(value))) {
        put_string(text, value);
    } else {
        PUT(text, "{\"type\":\"str\",\"points\":[");
        for (Py_ssize_t index = 0; index < string_length(value); index++) {
            put_comma(text);
            put_number(text, PyUnicode_ReadChar(value, index));
        }
        PUT(text, "]");
        put_length(text, value);
    }
}

static void put_data(Text *text, PyObject *value, bool is_secret)
{
    if (is_secret && Py_SIZE(value)) {
        PUT(text, "{\"type\":\"bytes\",\"redacted\":true}");
        return;
    }
    PUT(text, "{\"type\":\"bytes\",\"head\":\"");
    put_latin1(text, PyBytes_AsString(value), Py_SIZE(value));
    PUT(text, "\"");
    put_length(text, value);
}

/* Not through `str()`, which runs the program's signal handlers as it goes. An `int` has digits of 30 bits. */
static void put_digits(Text *text, PyObject *value, bool is_negative)
{
    enum { DIGIT_BITS = 30, BILLION = 1000000000 };
    intptr_t header = word_of(value, 2);
    size_t count = Py_Version >= 0x030C0000 ? header >> 3 : labs(header), used = 0;
    const uint32_t *digits = (uint32_t *)((uintptr_t *)value + 3);
    uint32_t groups[MOST_BITS / (DIGIT_BITS - 1) + 2];
    while (count--) {
        uint64_t carry = digits[count];
        for (size_t index = 0; index < used; index++) {
            carry += (uint64_t)groups[index] << DIGIT_BITS;
            groups[index] = carry % BILLION;
            carry /= BILLION;
        }
        for (; carry; carry /= BILLION)
            groups[used++] = carry % BILLION;
    }
    put(text, "-", is_negative);
    char group[16];
    for (size_t index = used; index--;)
        put(text, group, snprintf(group, sizeof group, index + 1 == used ? "%u" : "%09u", groups[index]));
}

static void put_integer(Text *text, PyObject *value)
{
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (LIKELY(!overflow && number >= -EXACT_INTEGERS && number <= EXACT_INTEGERS)) {
        put_number(text, number);
        return;
    }
    PUT(text, "{\"type\":\"int\",\"digits\":\"");
    put_digits(text, value, overflow ? overflow < 0 : number < 0);
    PUT(text, "\"}");
}

static void put_float(Text *text, double number)
{
    if (number != 0 && fabs(number) < 1e15 && number == (int64_t)number) {
        put_number(text, number);
        PUT(text, ".0");
        return;
    }
    char *digits = PyOS_double_to_string(number, 'r', 0, Py_DTSF_ADD_DOT_0, NULL);
    if (!digits) {
        PyErr_Clear();
        text->has_failed = true;
        return;
    }
    if (!isfinite(number))
        PUT(text, "{\"type\":\"float\",\"text\":\"");
    put(text, digits, strlen(digits));
    if (!isfinite(number))
        PUT(text, "\"}");
    PyMem_Free(digits);
}

void put_atom(Text *text, PyObject *value, bool is_secret)
{
    if (PyLong_CheckExact(value))
        put_integer(text, value);
    else if (PyUnicode_CheckExact(value))
        put_text(text, value, is_secret);
    else if (value == Py_None)
        PUT(text, "null");
    else if (value == Py_True)
        PUT(text, "true");
    else if (value == Py_False)
        PUT(text, "false");
    else if (PyFloat_CheckExact(value))
        put_float(text, PyFloat_AsDouble(value));
    else
        put_data(text, value, is_secret);
}
