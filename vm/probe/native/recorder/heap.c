/* Finds an object's shadow by its address, and hears of each death.
 *
 * Most objects end in `PyObject_Free`, which the interpreter lets a tool wrap. A few built-in types keep their dead
 * instances for reuse instead, so their `tp_dealloc` is wrapped too. A wrapper only takes the shadow out of the map and
 * puts it on a list, because it can run in the middle of anything. The next event deals with that list.
 */

#include "heap.h"

/* These are in every version, though not in the stable ABI's headers. */
typedef struct {
    void *context, *allocate, *allocate_zeroed;
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} Allocator;
enum { OBJECT_DOMAIN = 2 };
PyAPI_FUNC(void) PyMem_GetAllocator(int domain, Allocator *allocator);
PyAPI_FUNC(void) PyMem_SetAllocator(int domain, Allocator *allocator);
PyAPI_DATA(PyTypeObject) PyMethod_Type;

uint32_t **address_map[1 << BRANCH_BITS];

static Heap *watched;
static Allocator wrapped;
static void *last_freed;

static void bury(Heap *heap, uint32_t *cell)
{
    Shadow *shadow = shadow_at(heap, *cell);
    if (shadow->role == CLASS_ROLE)
        *cached_kind(heap, shadow->object) = NULL;
    *cell = 0;
    shadow->object = NULL;
    shadow->tag += (Tag)1 << 32;
    shadow->next = heap->dead;
    heap->dead = shadow;
}

static inline void note_death(uintptr_t block)
{
    uint32_t *cell = cell_of(block);
    if (cell && *cell)
        bury(watched, cell);
}

static void on_free(void *context, void *block)
{
    last_freed = block;
    note_death((uintptr_t)block);
    wrapped.free(context, block);
}

/* A string or tuple that is resized is a new value. */
static void *on_reallocate(void *context, void *block, size_t size)
{
    note_death((uintptr_t)block);
    return wrapped.reallocate(context, block, size);
}

/* The last chance to notice that unrecorded code changed a list or dict. The collector empties those in a cycle. */
static bool has_changed(const Shadow *shadow, PyObject *object)
{
    PyObject *space[MOST_VALUES], **values = space;
    if (shadow->knowledge != DESCRIBED || (shadow->type != &PyList_Type && shadow->type != &PyDict_Type)
        || !Py_SIZE(object) || (shadow->how == DICT && ((Dict *)object)->values))
        return false;
    if (shadow->length != Py_SIZE(object))
        return true;
    if (shadow->how == LIST)
        values = list_items(object);
    else if (read_dict(object, space, shadow->count) != shadow->count)
        return true;
    for (size_t index = 0; index < shadow->count; index++)
        if (shadow->items[index].address != values[index])
            return true;
    return false;
}

static __attribute__((noinline)) void note_last_state(uint32_t *cell, PyObject *object)
{
    Shadow *shadow = shadow_at(watched, *cell);
    shadow->has_died_changed = shadow->object == object && has_changed(shadow, object);
    bury(watched, cell);
}

/* Before 3.14 a container guards the C stack against a deep chain of deaths only while `tp_dealloc` is its own, so the
 * wrapper has to. Past this depth an object waits, linked through its collector's header, until the stack has unwound. */
enum { DEEPEST_DEATH = 100 };
static __thread struct {
    size_t depth;
    PyObject *waiting;
} deaths;

static destructor original_of(PyTypeObject *type);

ALWAYS_INLINE void deallocate(PyObject *object, PyTypeObject *type, destructor original, bool can_nest)
{
    uint32_t *cell = cell_of(block_of(object));
    if (cell && *cell)
        note_last_state(cell, object);
    if (!can_nest || Py_TYPE(object) != type || Py_Version >= 0x030E0000) {
        original(object);
        return;
    }
    __auto_type own = &deaths;
    if (UNLIKELY(own->depth > DEEPEST_DEATH)) {
        PyObject_GC_UnTrack(object);
        ((PyObject **)object)[-1] = own->waiting;
        own->waiting = object;
        return;
    }
    own->depth++;
    original(object);
    own->depth--;
    while (UNLIKELY(own->waiting) && own->depth == DEEPEST_DEATH) {
        PyObject *next = own->waiting;
        own->waiting = ((PyObject **)next)[-1];
        ((PyObject **)next)[-1] = NULL;
        own->depth++;
        original_of(Py_TYPE(next))(next);
        own->depth--;
    }
}

#define REUSING_TYPES(X)                                                                                          \
    X(PyList_Type, true) X(PyTuple_Type, true) X(PyDict_Type, true) X(PyCFunction_Type, true) X(PyMethod_Type, false) \
        X(PyRange_Type, false) X(PySlice_Type, false)

#define DEFINE_WRAPPER(type, can_nest)                              \
    static destructor original_##type;                              \
    static void wrapper_##type(PyObject *object)                    \
    {                                                               \
        deallocate(object, &type, original_##type, can_nest);       \
    }
REUSING_TYPES(DEFINE_WRAPPER)

#define WRAPPER_ROW(type, can_nest) {&type, wrapper_##type, &original_##type},
static const struct {
    PyTypeObject *type;
    destructor wrapper, *original;
} WRAPPERS[] = {REUSING_TYPES(WRAPPER_ROW)};
enum { WRAPPER_COUNT = sizeof WRAPPERS / sizeof *WRAPPERS };

static destructor original_of(PyTypeObject *type)
{
    size_t index = 0;
    while (WRAPPERS[index].type != type)
        index++;
    return *WRAPPERS[index].original;
}

static destructor *dealloc_of(PyTypeObject *type)
{
    return (destructor *)type + TYPE_DEALLOC;
}

bool heap_is_watching(void)
{
    void *block = PyObject_Malloc(1);
    last_freed = NULL;
    PyObject_Free(block);
    return last_freed || !block;
}

void heap_watch(Heap *heap)
{
    watched = heap;
    if (!heap_is_watching()) {
        PyMem_GetAllocator(OBJECT_DOMAIN, &wrapped);
        Allocator ours = {wrapped.context, wrapped.allocate, wrapped.allocate_zeroed, on_reallocate, on_free};
        PyMem_SetAllocator(OBJECT_DOMAIN, &ours);
    }
    for (size_t index = 0; index < WRAPPER_COUNT; index++) {
        if (!*WRAPPERS[index].original)
            *WRAPPERS[index].original = *dealloc_of(WRAPPERS[index].type);
        *dealloc_of(WRAPPERS[index].type) = WRAPPERS[index].wrapper;
    }
}

bool is_mortal_type(PyTypeObject *type)
{
    uintptr_t release = word_of(type, TYPE_FREE);
    return release == (uintptr_t)PyObject_GC_Del || release == (uintptr_t)PyObject_Free;
}

static uint32_t *make_cell(uintptr_t block)
{
    enum { BRANCH_MASK = (1 << BRANCH_BITS) - 1 };
    uint32_t ***branch = &address_map[block >> (CELL_BITS + LEAF_BITS + BRANCH_BITS) & BRANCH_MASK];
    if (!*branch && !(*branch = allocate_zeroed(sizeof(uint32_t *) << BRANCH_BITS)))
        return NULL;
    uint32_t **leaf = &(*branch)[block >> (CELL_BITS + LEAF_BITS) & BRANCH_MASK];
    return (*leaf = allocate_zeroed(sizeof(uint32_t) << LEAF_BITS)) ? cell_of(block) : NULL;
}

static int add_chunk(Heap *heap)
{
    size_t first = heap->chunks.count << CHUNK_BITS;
    Shadow *chunk = allocate_zeroed(CHUNK_SIZE * sizeof(Shadow));
    if (!chunk || vector_append(&heap->chunks, chunk) < 0) {
        free(chunk);
        return -1;
    }
    /* Index zero is never used, because it marks an empty cell. */
    for (size_t index = CHUNK_SIZE; index-- > !first;) {
        chunk[index].tag = first + index;
        chunk[index].next = heap->free;
        heap->free = &chunk[index];
    }
    return 0;
}

Shadow *new_shadow(Heap *heap, PyObject *object)
{
    uint32_t *cell = cell_of(block_of(object));
    if ((!cell && !(cell = make_cell(block_of(object)))) || (!heap->free && add_chunk(heap) < 0))
        return NULL;
    if (*cell)
        bury(heap, cell);
    Shadow *shadow = heap->free;
    heap->free = shadow->next;
    shadow->object = object;
    shadow->type = Py_TYPE(object);
    shadow->is_mortal = is_mortal_type(shadow->type);
    *cell = (uint32_t)shadow->tag;
    return shadow;
}

void recycle_shadow(Heap *heap, Shadow *shadow)
{
    enum { KEPT_CAPACITY = 16 };
    for (size_t index = 0; index < shadow->count; index++)
        release_item(shadow->items[index]);
    Py_XDECREF(shadow->label);
    /* The room for a few items goes to the next object, which saves most calls to `malloc`. */
    bool keeps_room = shadow->capacity <= KEPT_CAPACITY;
    if (!keeps_room)
        free(shadow->items);
    *shadow = (Shadow){
        .tag = shadow->tag,
        .items = keeps_room ? shadow->items : NULL,
        .capacity = keeps_room ? shadow->capacity : 0,
        .next = heap->free,
    };
    heap->free = shadow;
}

void heap_bury_all(Heap *heap)
{
    for (size_t top = 0; top < 1 << BRANCH_BITS; top++) {
        uint32_t **branch = address_map[top];
        address_map[top] = NULL;
        for (size_t index = 0; branch && index < 1 << BRANCH_BITS; index++)
            free(branch[index]);
        free(branch);
    }
    for (uint32_t index = 1; index < heap->chunks.count << CHUNK_BITS; index++) {
        uint32_t cell = index;
        if (shadow_at(heap, index)->object)
            bury(heap, &cell);
    }
}

void heap_abandon(Heap *heap)
{
    if (watched != heap)
        return;
    memset(address_map, 0, sizeof address_map);
    watched = NULL;
    for (size_t index = 0; index < WRAPPER_COUNT; index++)
        *dealloc_of(WRAPPERS[index].type) = *WRAPPERS[index].original;
    /* If another tool has wrapped ours since, ours stays, and finds nothing in the empty map. */
    Allocator current;
    PyMem_GetAllocator(OBJECT_DOMAIN, &current);
    if (current.free == on_free)
        PyMem_SetAllocator(OBJECT_DOMAIN, &wrapped);
}

void heap_close(Heap *heap)
{
    heap_abandon(heap);
    for (uint32_t index = 0; index < heap->chunks.count << CHUNK_BITS; index++)
        free(shadow_at(heap, index)->items);
    vector_clear(&heap->chunks, free);
    heap->free = NULL;
}
