#include "heap.h"

void contents_free(Contents *contents)
{
    if (!contents)
        return;
    witness_free(contents->witness);
    for (size_t index = 0; index < contents->count; index++) {
        Item item = items_of(contents)[index];
        if (!shadow_of(item) && item != (Item)contents->addresses[index])
            Py_XDECREF(contents->addresses[index]);
        item_release(item);
    }
    free(contents);
}

static void shadow_reset(Shadow *shadow)
{
    contents_free(shadow->contents);
    shadow->contents = NULL;
    shadow->is_secret = false;
    Py_CLEAR(shadow->label);
    Py_CLEAR(shadow->kind.source);
}

static void shadow_free(void *shadow)
{
    shadow_reset(shadow);
    free(shadow);
}

static Shadow *shadow_at(Heap *heap, PyObject *value)
{
    Shadow *shadow = table_get(&heap->shadows, (uintptr_t)value);
    if (shadow)
        return shadow;
    if (!(shadow = aligned_alloc(_Alignof(Shadow), sizeof(Shadow))))
        return (Shadow *)PyErr_NoMemory();
    if (table_set(&heap->shadows, (uintptr_t)value, shadow) < 0) {
        free(shadow);
        return NULL;
    }
    *shadow = (Shadow){.address = value, .number = ++heap->numbers};
    return shadow;
}

/* The two zeroes are equal floats, but are written differently. */
static bool is_same_atom(PyObject *value, PyObject *before)
{
    if (Py_TYPE(value) != Py_TYPE(before))
        return false;
    if (PyFloat_CheckExact(value))
        return PyFloat_AsDouble(value) != 0 && PyFloat_AsDouble(value) == PyFloat_AsDouble(before);
    return (PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyBytes_CheckExact(value))
           && PyObject_RichCompareBool(value, before, Py_EQ) == 1;
}

static Item track_shadow(Heap *heap, Shadow *shadow)
{
    if (shadow->scan != heap->scans && vector_append(&heap->queue, shadow) < 0)
        return FAILED;
    shadow->scan = heap->scans;
    heap_hold(heap);
    return (Item)shadow | SHADOW_BIT;
}

/* The caller holds the value. */
static Item track_by_kind(Heap *heap, PyObject *value)
{
    Kind kind;
    if (kind_of(&heap->kinds, value, &kind) < 0)
        return FAILED;
    if (kind.how == ATOM)
        return (Item)Py_NewRef(value);
    Shadow *shadow = shadow_at(heap, value);
    if (shadow && shadow->type != Py_TYPE(value)) {
        shadow_reset(shadow);
        shadow->type = Py_TYPE(value);
        shadow->kind = kind;
    } else {
        Py_DECREF(kind.source);
    }
    return shadow ? track_shadow(heap, shadow) : FAILED;
}

Item heap_track(Heap *heap, PyObject *value, Item before)
{
    if (!value)
        return EMPTY;
    Shadow *shadow = shadow_of(before);
    if (shadow) {
        if (shadow->address == value && shadow_fits(shadow))
            return track_shadow(heap, shadow);
    } else if (before && (before == (Item)value || is_same_atom(value, (PyObject *)before))) {
        return (Item)Py_NewRef((PyObject *)before);
    }
    Py_INCREF(value);
    Item item = track_by_kind(heap, value);
    Py_DECREF(value);
    return item;
}

int heap_update(Heap *heap, PyObject *value, Item *item)
{
    Item before = *item, now = heap_track(heap, value, before);
    if (now == FAILED)
        return -1;
    *item = now;
    item_release(before);
    return now != before;
}

int put_item(Text *text, Heap *heap, Item item, bool is_secret)
{
    Shadow *shadow = shadow_of(item);
    if (!shadow)
        return put_atom(text, &heap->kinds, (PyObject *)item, is_secret);
    shadow->is_secret |= is_secret;
    PUT(text, "{\"ref\":");
    put_number(text, shadow->number);
    PUT(text, "}");
    return 0;
}

void put_age(Text *text, int64_t age)
{
    if (age >= 0) {
        PUT(text, ",\"age\":");
        put_number(text, age);
    }
}

void heap_end(Heap *heap)
{
    for (size_t index = 0; index < heap->held; index++)
        Py_DECREF(((Shadow *)heap->queue.items[index])->address);
    heap->queue.count = heap->held = 0;
}

static int by_number(const void *first, const void *second)
{
    int64_t one = (*(Shadow *const *)first)->number, other = (*(Shadow *const *)second)->number;
    return (one > other) - (one < other);
}

int heap_drop_unseen(Heap *heap, Text *text, int64_t first_scan)
{
    Vector unseen = {0};
    for (size_t index = 0; index < heap->shadows.capacity; index++) {
        Shadow *shadow = heap->shadows.entries[index].value;
        if (shadow && shadow->scan < first_scan && vector_append(&unseen, shadow) < 0) {
            vector_clear(&unseen, NULL);
            return -1;
        }
    }
    if (unseen.count)
        qsort(unseen.items, unseen.count, sizeof(Shadow *), by_number);
    for (size_t index = 0; index < unseen.count; index++) {
        Shadow *shadow = unseen.items[index];
        table_take(&heap->shadows, (uintptr_t)shadow->address);
        if (index)
            PUT(text, ",");
        put_number(text, shadow->number);
    }
    vector_clear(&unseen, shadow_free);
    return 0;
}

void heap_forget(Heap *heap)
{
    heap_end(heap);
    vector_clear(&heap->queue, NULL);
    table_clear(&heap->shadows, shadow_free);
    heap->numbers = heap->scans = heap->tick = heap->position = 0;
}
