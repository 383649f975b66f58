/* What the trace says about each object, and the scan that finds what has changed. A port of ../shadows.py. */
#pragma once

#include "kinds.h"

/* What stands for a value: a reference to an atom, a shadow's address with its lowest bit set, or EMPTY. */
typedef uintptr_t Item;
enum { EMPTY = 0, SHADOW_BIT = 1, FAILED = 2 };

/* When something was last compared: the count of events, and the position. */
typedef struct {
    int64_t tick, position;
} Seen;

typedef struct Shadow Shadow;

/* An object's first items, as last written. It is small, because a scan's speed is that of the processor's cache. */
typedef struct {
    Py_ssize_t length;
    uint16_t count, child_count;
    /* What reading them takes from a scan's budget. */
    int32_t cost;
    /* For what Python reads, this stands in for `addresses`. NULL if there is none. */
    Witness *witness;
    /* What the object held. Each atom is kept alive, so that no other takes its address. Two more arrays follow. */
    PyObject *addresses[];
} Contents;

/* The items that are shadows. */
static inline Shadow **children_of(const Contents *contents)
{
    return (Shadow **)contents->addresses + contents->count;
}

static inline Item *items_of(const Contents *contents)
{
    return (Item *)contents->addresses + 2 * contents->count;
}

/* An object as last written. It never keeps the object alive. Only a sweep frees it, when no item stands for it. */
struct Shadow {
    /* Up to the start of `kind` is what each scan reads, and fills one line of the cache. */
    _Alignas(64) PyObject *address;
    PyTypeObject *type;
    int64_t scan;
    Seen seen;
    /* NULL if the trace does not know them. */
    Contents *contents;
    Kind kind;
    /* NULL if nothing was written, and None if the object was written as unknown. */
    PyObject *label;
    int64_t number;
    bool is_secret;
};

typedef struct {
    Kinds kinds;
    Table shadows;
    /* The shadows that this scan has reached. The first `held` of them keep their objects alive until it ends. */
    Vector queue;
    size_t held;
    int64_t numbers, scans, tick, position;
} Heap;

static inline Shadow *shadow_of(Item item)
{
    return item & SHADOW_BIT ? (Shadow *)(item - SHADOW_BIT) : NULL;
}

/* Whether the shadow stands for what is now at its address. Another object may have taken a dead one's. */
static inline bool shadow_fits(const Shadow *shadow)
{
    return Py_TYPE(shadow->address) == shadow->type
           && (LIKELY(!shadow->kind.is_asked) || is_surely_object(shadow->address, &shadow->kind));
}

static inline void item_release(Item item)
{
    if (!(item & SHADOW_BIT))
        Py_XDECREF((PyObject *)item);
}

/* Due between queueing an object and anything that can run Python. */
static inline void heap_hold(Heap *heap)
{
    for (; heap->held < heap->queue.count; heap->held++)
        Py_INCREF(((Shadow *)heap->queue.items[heap->held])->address);
}

/* Notes a comparison. Gives how long ago the last one was, or -1 if it was at the last event. */
static inline int64_t heap_age(Heap *heap, Seen *seen)
{
    int64_t age = seen->position && seen->tick < heap->tick - 1 ? heap->position - seen->position : -1;
    *seen = (Seen){heap->tick, heap->position};
    return age;
}

static inline void heap_begin(Heap *heap, int64_t position)
{
    heap->scans++;
    heap->position = position;
}

/* heap.c */

/* A new reference to what stands for the value, which is `before` if that still does, or FAILED. Queues an object. */
Item heap_track(Heap *heap, PyObject *value, Item before);
/* Makes `*item` stand for the value, which is NULL if unbound. Gives whether that changed it, or -1. */
int heap_update(Heap *heap, PyObject *value, Item *item);
int put_item(Text *text, Heap *heap, Item item, bool is_secret);
void put_age(Text *text, int64_t age);
/* Ends a scan, finished or not. */
void heap_end(Heap *heap);
/* Forgets the objects that no scan has reached since `first_scan`, and lists their numbers. */
int heap_drop_unseen(Heap *heap, Text *text, int64_t first_scan);
/* Forgets every object, and counts from zero again. */
void heap_forget(Heap *heap);
void contents_free(Contents *contents);

/* compare.c */

/* Compares the queued objects and those that they lead to, and puts the field `objects` if any has changed. */
int heap_compare_queued(Heap *heap, Text *text);
