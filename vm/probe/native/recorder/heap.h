/* What the trace says about each of the program's objects.
 *
 * An atom is None, a bool, a number or a short string. It never changes and nobody can notice its death, so it is
 * written by value, and the recorder may keep it alive. Anything else has a shadow, which holds its number in the trace
 * and the items that were last written for it. A shadow never keeps its object alive. heap.c finds a shadow by its
 * object's address, and hears of each death, so an address that is used again never passes for the old object.
 */
#pragma once

#include "containers.h"
#include "items.h"
#include "text.h"

/* As in ../../plugins/recording/kinds.py. */
enum { MOST_ITEMS = 256, MOST_VALUES = 2 * MOST_ITEMS, LONGEST_TEXT = 500 };

/* How an object is read. ../../plugins/recording/kinds.py has the same names, and says what each means. */
typedef enum {
    LIST, TUPLE, DICT, ORDERED_DICT, DEFAULT_DICT, SET, DEQUE, CELL, INSTANCE, EXCEPTION, NAMESPACE,
    UNCHANGING, NAMED, DEFINITION, WATCHED, OPAQUE,
} How;

/* Whether C reads the items of such an object. Python reads the others. */
static inline bool is_read_natively(How how)
{
    return how <= NAMESPACE;
}

typedef struct {
    PyObject *name;
    size_t offset;
} Slot;

/* What is the same for every instance of a class. */
typedef struct {
    PyTypeObject *type;
    How how;
    bool has_pairs;
    /* The class's code is not recorded, so what its methods store is not seen. */
    bool is_foreign;
    /* The fields that say what it is, as JSON, and the Python function that reads it. */
    PyObject *label, *reader;
    /* For an exception: its `exception_type` record has been written. */
    bool is_announced;
    size_t slot_count;
    Slot slots[];
} Kind;

/* Names a shadow for as long as its object lives: its index, and how many objects it has stood for. Zero names none. */
typedef uint64_t Tag;

/* A value as last written. With no tag it is a reference to an atom, or NULL for an unbound variable. */
typedef struct {
    PyObject *address;
    Tag tag;
} Item;

typedef enum { UNWRITTEN, UNKNOWN, DESCRIBED } Knowledge;
/* What else the recorder keeps about an object, until it dies: a class's Kind, a code object's Code, or a Module. */
typedef enum { NO_ROLE, CLASS_ROLE, CODE_ROLE, GLOBALS_ROLE } Role;

typedef struct Shadow {
    /* NULL once it has died. */
    PyObject *object;
    Tag tag;
    PyTypeObject *type;
    /* Its id in the trace. Zero until the trace first mentions it. */
    int64_t number;
    /* The recorder's `epoch` when it was last compared, and the number of the last walk that reached it. */
    uint32_t epoch, walk;
    uint16_t count, capacity;
    uint8_t knowledge, how, role;
    bool has_pairs : 1;
    /* Its death is sure to be heard of. Only then may `object` be used without the object in hand. */
    bool is_mortal : 1;
    /* It has been seen under a secret name, so the strings in it are masked. */
    bool is_secret : 1;
    /* One of its items was left unknown, for lack of budget. */
    bool has_unknown_items : 1;
    /* It was made just to be shown, as the pairs of `dict.items()` are, so its death must not take it from the trace. */
    bool is_made_up : 1;
    /* At its death it did not hold what the trace says. */
    bool has_died_changed : 1;
    Py_ssize_t length;
    Item *items;
    /* The position at which it was last compared. */
    int64_t compared_at;
    PyObject *label;
    /* A hash of what its label depends on. */
    uint64_t witness;
    /* An instance or module and its `__dict__` are partners, because a store to one changes the other. */
    Tag partner;
    void *attached;
    /* In the list of the dead, or of the free. */
    struct Shadow *next;
} Shadow;

enum { CHUNK_BITS = 10, CHUNK_SIZE = 1 << CHUNK_BITS, CACHED_KINDS = 1024 };

typedef struct {
    /* Of arrays of CHUNK_SIZE shadows, which never move. */
    Vector chunks;
    Shadow *dead, *free;
    int64_t last_number;
    Kind *kinds[CACHED_KINDS];
} Heap;

/* The map from addresses to shadows is a tree of three levels, with a leaf for each megabyte of memory. */
enum { CELL_BITS = 4, LEAF_BITS = 16, BRANCH_BITS = 14 };
extern uint32_t **address_map[1 << BRANCH_BITS];

/* Where the object's memory begins, which is what the allocator is told at its death. */
static inline uintptr_t block_of(PyObject *object)
{
    enum { MANAGED_FLAGS = 3 << 3, HEADER = 16 };
    unsigned long flags = flags_of(object);
    if (UNLIKELY(flags & Py_TPFLAGS_TYPE_SUBCLASS) && !(word_of(object, TYPE_FLAGS) & Py_TPFLAGS_HEAPTYPE))
        return (uintptr_t)object;
    return (uintptr_t)object - (flags & Py_TPFLAGS_HAVE_GC ? HEADER : 0) - (flags & MANAGED_FLAGS ? HEADER : 0);
}

/* Where the index of this block's shadow is kept, or NULL if no object near it has ever had one. */
static inline uint32_t *cell_of(uintptr_t block)
{
    enum { BRANCH_MASK = (1 << BRANCH_BITS) - 1, LEAF_MASK = (1 << LEAF_BITS) - 1 };
    uint32_t **branch = address_map[block >> (CELL_BITS + LEAF_BITS + BRANCH_BITS) & BRANCH_MASK];
    uint32_t *leaf = branch ? branch[block >> (CELL_BITS + LEAF_BITS) & BRANCH_MASK] : NULL;
    return leaf ? leaf + (block >> CELL_BITS & LEAF_MASK) : NULL;
}

static inline Shadow *shadow_at(const Heap *heap, uint32_t index)
{
    return (Shadow *)heap->chunks.items[index >> CHUNK_BITS] + (index & (CHUNK_SIZE - 1));
}

/* NULL if its object has died. */
static inline Shadow *shadow_of(const Heap *heap, Tag tag)
{
    Shadow *shadow = tag ? shadow_at(heap, (uint32_t)tag) : NULL;
    return shadow && shadow->tag == tag ? shadow : NULL;
}

/* NULL, with no exception, if it has none. */
static inline Shadow *find_shadow(const Heap *heap, PyObject *object)
{
    uint32_t *cell = cell_of(block_of(object));
    Shadow *shadow = cell && *cell ? shadow_at(heap, *cell) : NULL;
    return shadow && shadow->object == object ? shadow : NULL;
}

/* Gives the object a new shadow, in place of any that it had. */
Shadow *new_shadow(Heap *heap, PyObject *object);

static inline Shadow *shadow_for(Heap *heap, PyObject *object)
{
    Shadow *shadow = find_shadow(heap, object);
    return shadow ? shadow : new_shadow(heap, object);
}

static inline Kind **cached_kind(Heap *heap, const void *type)
{
    return &heap->kinds[((uintptr_t)type * 0x9E3779B97F4A7C15u >> 40) % CACHED_KINDS];
}

static inline bool is_same_item(const Heap *heap, Item item, PyObject *value)
{
    return item.address == value && (!item.tag || shadow_of(heap, item.tag));
}

static inline void release_item(Item item)
{
    if (!item.tag)
        Py_XDECREF(item.address);
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 29;
}

/* Begins to hear of deaths. One heap in a process can. */
void heap_watch(Heap *heap);
/* False if deaths have gone unheard, because another tool has put back an earlier allocator. */
bool heap_is_watching(void);
/* Whether the death of this class's instances is heard of. */
bool is_mortal_type(PyTypeObject *type);
/* Moves a dead shadow, which is off the list of the dead, to that of the free. */
void recycle_shadow(Heap *heap, Shadow *shadow);
/* Treats every object as dead. */
void heap_bury_all(Heap *heap);
/* Leaves the interpreter as it was. The shadows must have been recycled. */
void heap_close(Heap *heap);
/* In the child of a fork, where freeing the shadows would only copy their pages. */
void heap_abandon(Heap *heap);
