/* Compares objects with their shadows, and writes the differences. */

#include "reading.h"

/* As in ../shadows.py. */
enum { SCAN_BUDGET = 4096, OBJECT_COST = 4, CUSTOM_COST = 16 };

static bool is_same_label(PyObject *label, PyObject *other)
{
    return label == other || (other && other != Py_None && PyObject_RichCompareBool(label, other, Py_EQ) == 1);
}

static Contents *track_contents(Heap *heap, const Reading *reading, const Contents *old, int64_t cost)
{
    size_t count = reading->count;
    Contents *new = allocate(sizeof(Contents) + 3 * count * sizeof(void *));
    if (!new)
        return NULL;
    *new = (Contents){.length = reading->length, .count = count, .cost = cost};
    Item *items = items_of(new);
    for (size_t index = 0; index < count; index++)
        new->addresses[index] = Py_XNewRef(reading->values[index]);
    const Item *old_items = old ? items_of(old) : NULL;
    size_t old_count = old ? old->count : 0;
    for (size_t index = 0; index < count; index++) {
        PyObject *value = new->addresses[index];
        Item before = index < old_count ? old_items[index] : EMPTY;
        if (value && before == (Item)value) {
            items[index] = before;
            continue;
        }
        /* C code can show a tuple or list that it has not yet filled. */
        Item item = items[index] = heap_track(heap, value ? value : Py_None, before);
        if (item == FAILED) {
            memset(items + index, EMPTY, (count - index) * sizeof(Item));
            contents_free(new);
            return NULL;
        }
        if (shadow_of(item))
            children_of(new)[new->child_count++] = shadow_of(item);
        /* The queue holds an object now, and the item holds an atom, unless it is only an equal one. */
        if (shadow_of(item) || item == (Item)value)
            Py_DECREF(value);
    }
    return new;
}

static int put_pair(Text *text, Heap *heap, Item key, Item value)
{
    PUT(text, "[");
    if (put_item(text, heap, key, false) < 0)
        return -1;
    PUT(text, ",");
    bool is_name = !shadow_of(key) && PyUnicode_CheckExact((PyObject *)key);
    int is_secret = is_name ? is_secret_name(&heap->kinds, (PyObject *)key) : 0;
    if (is_secret < 0 || put_item(text, heap, value, is_secret) < 0)
        return -1;
    PUT(text, "]");
    return 0;
}

static void open_entry(Text *text, const Shadow *shadow, bool is_first)
{
    if (is_first)
        PUT(text, ",\"objects\":[{\"id\":");
    else
        PUT(text, ",{\"id\":");
    put_number(text, shadow->number);
    PUT(text, ",");
}

/* Puts all but the end of the object's entry, as a splice of `old` if there is one. Gives whether it did, or -1. */
static int put_change(
    Text *text, Heap *heap, Shadow *shadow, const Contents *old, const Contents *new, PyObject *label, bool is_first)
{
    size_t width = shadow->kind.has_pairs ? 2 : 1, start = 0, kept = 0;
    if (old) {
        size_t shortest = old->count < new->count ? old->count : new->count;
        while (start < shortest && items_of(old)[start] == items_of(new)[start])
            start++;
        if (start == old->count && start == new->count && old->length == new->length)
            return 0;
        start -= start % width;
        while (kept < shortest - start && items_of(old)[old->count - 1 - kept] == items_of(new)[new->count - 1 - kept])
            kept++;
        kept -= kept % width;
    }
    open_entry(text, shadow, is_first);
    if (old) {
        PUT(text, "\"at\":");
        put_number(text, start / width);
        PUT(text, ",\"drop\":");
        put_number(text, (old->count - kept - start) / width);
    } else if (put_bytes(text, label) < 0) {
        return -1;
    }
    PUT(text, ",\"length\":");
    put_number(text, new->length);
    PUT(text, ",\"items\":[");
    for (size_t index = start; index + width <= new->count - kept; index += width) {
        if (index > start)
            PUT(text, ",");
        if ((width == 2 ? put_pair(text, heap, items_of(new)[index], items_of(new)[index + 1])
                        : put_item(text, heap, items_of(new)[index], shadow->is_secret)) < 0)
            return -1;
    }
    PUT(text, "]");
    return 1;
}

static void shadow_replace(Shadow *shadow, Contents *contents, PyObject *label)
{
    Contents *old_contents = shadow->contents;
    PyObject *old_label = shadow->label;
    shadow->contents = contents;
    shadow->label = Py_NewRef(label);
    contents_free(old_contents);
    Py_XDECREF(old_label);
}

static int compare_in_full(Heap *heap, Text *text, Shadow *shadow, const Reading *reading, int64_t cost, bool is_first)
{
    /* Set aside, because tracking resets the shadow of an object that holds itself and has just changed its class. */
    Contents *old = shadow->contents;
    shadow->contents = NULL;
    PyObject *label = Py_NewRef(reading->label);
    Contents *new = track_contents(heap, reading, old, cost);
    int status = -1;
    if (new) {
        status = put_change(text, heap, shadow, is_same_label(label, shadow->label) ? old : NULL, new, label, is_first);
        shadow_replace(shadow, new, label);
    }
    contents_free(old);
    Py_DECREF(label);
    return status;
}

static int mark_unknown(Heap *heap, Text *text, Shadow *shadow, bool is_first)
{
    if (!shadow->contents && shadow->label)
        return 0;
    heap_hold(heap);
    shadow_replace(shadow, NULL, Py_None);
    open_entry(text, shadow, is_first);
    return put_unknown(text, &heap->kinds, shadow->address) < 0 ? -1 : 1;
}

/* Gives whether it has put an entry, or -1. */
__attribute__((noinline)) static int compare(Heap *heap, Text *text, Shadow *shadow, int64_t *budget, bool is_first)
{
    Reading reading;
    How how = shadow->kind.how;
    heap_hold(heap);
    if (read_object(&reading, &shadow->kind, shadow->address) < 0)
        return -1;
    int64_t cost = OBJECT_COST + (how == LIST || how == TUPLE ? reading.count / 4 : reading.count);
    cost += how == CUSTOM ? CUSTOM_COST : 0;
    *budget -= cost;
    int status = compare_in_full(heap, text, shadow, &reading, cost, is_first);
    if (status >= 0)
        shadow->contents->witness = reading.witness;
    else
        witness_free(reading.witness);
    Py_XDECREF(reading.source);
    return status;
}

static inline bool is_plainly_unchanged(const Shadow *shadow)
{
    const Contents *old = shadow->contents;
    if (!old || !holds_same_addresses(old, &shadow->kind, shadow->address))
        return false;
    for (size_t index = 0; index < old->child_count; index++)
        if (!shadow_fits(children_of(old)[index]))
            return false;
    return true;
}

/* The way that nearly every comparison goes. Passes the plainly unchanged objects from `*next` on, until one is not.
 *
 * It checks a run of them before it notes any: with no store between the loads, the processor checks several at once.
 */
static inline int pass_unchanged(Heap *heap, size_t *next, int64_t *budget)
{
    for (bool is_whole_run = true; is_whole_run && *next < heap->queue.count;) {
        Shadow **queue = (Shadow **)heap->queue.items;
        size_t end = *next, count = heap->queue.count, children = 0;
        int64_t left = *budget, scan = heap->scans;
        for (; end < count && left > 0 && is_plainly_unchanged(queue[end]); end++) {
            left -= queue[end]->contents->cost;
            children += queue[end]->contents->child_count;
        }
        is_whole_run = end == count;
        if (vector_reserve(&heap->queue, children) < 0)
            return -1;
        queue = (Shadow **)heap->queue.items;
        Seen now = {heap->tick, heap->position};
        for (size_t index = *next; index < end; index++)
            queue[index]->seen = now;
        for (size_t index = *next; children; index++) {
            const Contents *contents = queue[index]->contents;
            children -= contents->child_count;
            Shadow **child = children_of(contents), **last = child + contents->child_count;
            for (; child < last; child++) {
                Shadow *shadow = *child;
                if (shadow->scan != scan) {
                    shadow->scan = scan;
                    queue[count++] = shadow;
                }
            }
        }
        heap->queue.count = count;
        *next = end;
        *budget = left;
    }
    return 0;
}

/* It goes breadth first, so that what is nearest to the frame is what is known. */
int heap_compare_queued(Heap *heap, Text *text)
{
    int64_t budget = SCAN_BUDGET;
    bool is_first = true;
    for (size_t index = 0;; index++) {
        if (pass_unchanged(heap, &index, &budget) < 0)
            return -1;
        if (index == heap->queue.count)
            break;
        Shadow *shadow = heap->queue.items[index];
        int64_t age = heap_age(heap, &shadow->seen);
        int has_changed =
            budget > 0 ? compare(heap, text, shadow, &budget, is_first) : mark_unknown(heap, text, shadow, is_first);
        if (has_changed < 0)
            return -1;
        if (has_changed) {
            put_age(text, age);
            PUT(text, "}");
            is_first = false;
        }
    }
    if (!is_first)
        PUT(text, "]");
    return 0;
}
