/* Keeps the trace's objects true: describes each one once, and afterwards writes only how it differs from its shadow.
 *
 * An event first plans visits, which is cheap and runs no Python, and then makes them in order. A visit that writes
 * items can plan more, so a new structure is described breadth first, until the event's budget is spent.
 */

#include "recorder.h"

enum { OBJECT_COST = 4, PYTHON_COST = 64, DESCRIBING_BUDGET = 4096 };
/* The longest container that is written whole, and what each byte of that takes from the credit. */
enum { MOST_REST = 20000, REST_COST = 4 };
/* A larger object is compared on sight only while there is credit, and a store to it is looked for in one place. */
enum { SMALL_COUNT = 64 };
/* How deep a tuple can lie in one that an iterator fills again, as with `enumerate(zip(…))`. */
enum { REUSED_DEPTH = 2 };

int plan_visit(Thread *thread, Shadow *shadow, Reason reason, int ip)
{
    if (UNLIKELY(thread->visit_count == thread->visit_capacity)) {
        size_t capacity = 2 * thread->visit_capacity + 64;
        Visit *visits = realloc(thread->visits, capacity * sizeof(Visit));
        if (!visits)
            return -1;
        thread->visits = visits;
        thread->visit_capacity = capacity;
    }
    thread->visits[thread->visit_count++] = (Visit){Py_NewRef(shadow->object), shadow->tag, 0, reason, ip};
    return 0;
}

/* `zip` and others fill their tuple again when nobody else holds it, and it then counts as a new object. */
static bool is_same_tuple(const Heap *heap, const Shadow *shadow, int depth)
{
    if (shadow->knowledge != DESCRIBED)
        return true;
    if (shadow->length != Py_SIZE(shadow->object))
        return false;
    PyObject **values = tuple_items(shadow->object);
    for (size_t index = 0; index < shadow->count; index++) {
        Item item = shadow->items[index];
        if (item.address != values[index])
            return false;
        const Shadow *inner = shadow_of(heap, item.tag);
        if (item.tag && (!inner || (depth && inner->type == &PyTuple_Type && !is_same_tuple(heap, inner, depth - 1))))
            return false;
    }
    return true;
}

/* Whether the shadow at this object's address stands for it. Only a death that was heard of is certain. */
static inline bool stands_for(Recorder *self, const Shadow *shadow, PyObject *object)
{
    if (shadow->type == &PyTuple_Type)
        return is_same_tuple(&self->heap, shadow, REUSED_DEPTH);
    if (LIKELY(shadow->is_mortal))
        return true;
    return shadow->type == Py_TYPE(object)
           && (shadow->knowledge != DESCRIBED || shadow->how == OPAQUE || is_unchanged(self, shadow));
}

static inline void mark_compared(Recorder *self, Thread *thread, Shadow *shadow)
{
    shadow->epoch = self->epoch;
    shadow->compared_at = self->position - thread->lag;
}

/* Whether unrecorded code has changed the object, as far as it is worth looking. */
static inline bool is_outdated(Recorder *self, Thread *thread, Shadow *shadow, Reason reason)
{
    if (shadow->epoch == self->epoch || shadow->how == TUPLE || shadow->how == UNCHANGING)
        return false;
    if (shadow->count > SMALL_COUNT && reason == IN_SIGHT) {
        bool has_size = shadow->how == LIST || shadow->how == DICT || shadow->how == DEFAULT_DICT;
        if (self->credit < 0)
            return has_size && shadow->length != Py_SIZE(shadow->object);
        self->credit -= shadow->count;
    }
    if (!is_unchanged(self, shadow))
        return true;
    mark_compared(self, thread, shadow);
    return false;
}

static inline bool needs_visit(Recorder *self, Thread *thread, Shadow *shadow, Reason reason)
{
    if (shadow->knowledge != DESCRIBED || reason == IN_AUDIT) {
        bool is_planned = shadow->walk == thread->walk && (reason == AS_ITEM || reason == IN_AUDIT);
        shadow->walk = thread->walk;
        return !is_planned;
    }
    return reason != AS_ITEM && (shadow->has_unknown_items || is_outdated(self, thread, shadow, reason));
}

Item track(Recorder *self, Thread *thread, PyObject *value, Reason reason, bool is_secret)
{
    if (UNLIKELY(is_secret))
        note_secret(value);
    if (is_atom(value))
        return (Item){Py_NewRef(value)};
    Shadow *shadow = find_shadow(&self->heap, value);
    if ((!shadow || !stands_for(self, shadow, value)) && !(shadow = new_shadow(&self->heap, value)))
        return (Item){0};
    if (!shadow->number)
        shadow->number = ++self->heap.last_number;
    shadow->is_secret |= is_secret;
    if (needs_visit(self, thread, shadow, reason) && plan_visit(thread, shadow, reason, NO_INSTRUCTION) < 0)
        return (Item){0};
    return (Item){value, shadow->tag};
}

int prepare_target(Recorder *self, Thread *thread, Shadow *shadow)
{
    Shadow *partner = shadow_of(&self->heap, shadow->partner);
    if (partner && partner->knowledge == DESCRIBED && is_outdated(self, thread, partner, AS_TARGET)
        && plan_visit(thread, partner, AS_TARGET, NO_INSTRUCTION) < 0)
        return -1;
    bool is_due = shadow->knowledge == DESCRIBED && is_outdated(self, thread, shadow, AS_TARGET);
    return is_due ? plan_visit(thread, shadow, AS_TARGET, NO_INSTRUCTION) : 0;
}

static inline Text *begin_row(Recorder *self, Thread *thread, const Shadow *shadow)
{
    Text *text = &claim_draft(self, thread)->objects;
    text->length ? PUT(text, ",{\"id\":") : PUT(text, "{\"id\":");
    put_number(text, shadow->number);
    return text;
}

/* Tracks the values into `items`, and ends the row with them. `since` is negative unless the change was not seen. */
static int end_row(
    Recorder *self, Thread *thread, Text *text, Shadow *shadow, PyObject **values, Item *items, size_t count, int64_t since)
{
    size_t planned = thread->visit_count;
    bool has_failed = false;
    PUT_FIELD(text, "length", shadow->length);
    PUT(text, ",\"items\":[");
    for (size_t index = 0; index < count; index++) {
        bool is_key = shadow->has_pairs && index % 2 == 0;
        bool is_secret = shadow->has_pairs ? !is_key && is_secret_name(values[index - 1] ?: Py_None) : shadow->is_secret;
        /* A container that C code has not finished building has gaps. */
        items[index] = track(self, thread, values[index] ?: Py_None, AS_ITEM, is_secret);
        if (UNLIKELY(!items[index].address)) {
            items[index].address = Py_NewRef(Py_None);
            has_failed = true;
        }
        if (is_key)
            index ? PUT(text, "],[") : PUT(text, "[");
        else if (index)
            PUT(text, ",");
        put_item(text, self, items[index], is_secret);
    }
    shadow->has_pairs && count ? PUT(text, "]]") : PUT(text, "]");
    if (since >= 0)
        put_age(text, self, since);
    PUT(text, "}");
    for (; planned < thread->visit_count; planned++)
        thread->visits[planned].holder = shadow->tag;
    return has_failed ? -1 : 0;
}

static int make_room(Shadow *shadow, size_t count)
{
    if (count <= shadow->capacity)
        return 0;
    size_t capacity = count <= 4 ? 4 : count <= 16 ? 16 : shadow->count ? count + count / 2 : count;
    Item *items = realloc(shadow->items, capacity * sizeof(Item));
    if (!items)
        return -1;
    shadow->items = items;
    shadow->capacity = capacity;
    return 0;
}

/* Replaces `dropped` of the shadow's items, from `start`, by `count` values, and writes that. */
static int splice(
    Recorder *self, Thread *thread, Shadow *shadow, size_t start, size_t dropped, PyObject **values, size_t count, int64_t since)
{
    if (make_room(shadow, shadow->count - dropped + count) < 0)
        return -1;
    for (size_t index = start; index < start + dropped; index++)
        release_item(shadow->items[index]);
    size_t following = shadow->count - start - dropped;
    if (following && count != dropped)
        memmove(shadow->items + start + count, shadow->items + start + dropped, following * sizeof(Item));
    shadow->count += count - dropped;
    Text *text = begin_row(self, thread, shadow);
    PUT_FIELD(text, "at", start >> shadow->has_pairs);
    PUT_FIELD(text, "drop", dropped >> shadow->has_pairs);
    return end_row(self, thread, text, shadow, values, count ? shadow->items + start : NULL, count, since);
}

/* Whether the shadow's item or pair at `old` is the reading's at `new`. Past both ends counts as the same. */
static inline bool is_alike(const Heap *heap, const Shadow *shadow, size_t old, const Reading *reading, size_t new)
{
    if (old >= shadow->count || new >= reading->count)
        return old >= shadow->count && new >= reading->count;
    return is_same_item(heap, shadow->items[old], reading->values[new])
           && (!shadow->has_pairs || is_same_item(heap, shadow->items[old + 1], reading->values[new + 1]));
}

/* Writes a splice for each run of differences, and gives whether there was any. An item that was inserted or removed
 * shifts all those after it, so each mismatch is first tried as one of those. */
static int write_differences(Recorder *self, Thread *thread, Shadow *shadow, const Reading *reading, int64_t since)
{
    const Heap *heap = &self->heap;
    size_t width = 1 + shadow->has_pairs, start = 0;
    bool has_changed = false, has_new_length = shadow->length != reading->length;
    shadow->length = reading->length;
    while (true) {
        while (start < shadow->count && is_alike(heap, shadow, start, reading, start))
            start += width;
        size_t old = start, new = start;
        while (!is_alike(heap, shadow, old, reading, new)) {
            bool is_replaced = is_alike(heap, shadow, old + width, reading, new + width);
            bool is_removed = !is_replaced && is_alike(heap, shadow, old + width, reading, new);
            bool is_inserted = !is_replaced && !is_removed && is_alike(heap, shadow, old, reading, new + width);
            old += old < shadow->count && !is_inserted ? width : 0;
            new += new < reading->count && !is_removed ? width : 0;
        }
        if (old == start && new == start && (has_changed || !has_new_length))
            return has_changed;
        if (splice(self, thread, shadow, start, old - start, reading->values + start, new - start, since) < 0)
            return -1;
        has_changed = true;
        start = new;
    }
}

static void empty_shadow(Shadow *shadow)
{
    while (shadow->count)
        release_item(shadow->items[--shadow->count]);
    Py_CLEAR(shadow->label);
}

/* The items past the first of a long list, tuple or dict, if all are atoms. They have no shadow, so the reader keeps them
 * true from the rows of `stores`. */
static void put_rest(Recorder *self, Text *text, const Shadow *shadow)
{
    PyObject *object = shadow->object;
    bool is_dict = PyDict_CheckExact(object) && !((Dict *)object)->values;
    if (self->level == CALL_LEVEL || shadow->length > MOST_REST || shadow->is_secret || self->credit < shadow->length
        || (is_dict ? ((Dict *)object)->keys->entry_count != shadow->length
                    : !PyList_CheckExact(object) && !PyTuple_CheckExact(object)))
        return;
    size_t start = text->length;
    PUT(text, ",\"rest\":[");
    for (Py_ssize_t index = MOST_ITEMS; index < shadow->length; index++) {
        PyObject **values = is_dict ? dict_entry(object, index)
                                    : (shadow->how == LIST ? list_items(object) : tuple_items(object)) + index;
        if (!values[0] || !is_atom(values[0]) || !is_atom(values[is_dict]) || (is_dict && is_secret_name(values[0]))) {
            text->length = start;
            return;
        }
        put_comma(text);
        put(text, "[", is_dict);
        put_atom(text, values[0], false);
        if (is_dict) {
            PUT(text, ",");
            put_atom(text, values[1], false);
            PUT(text, "]");
        }
    }
    PUT(text, "]");
    self->credit -= (text->length - start) * REST_COST;
}

static int write_whole(Recorder *self, Thread *thread, Shadow *shadow, const Reading *reading, int64_t since)
{
    empty_shadow(shadow);
    if (make_room(shadow, reading->count) < 0)
        return -1;
    shadow->knowledge = DESCRIBED;
    shadow->label = Py_NewRef(reading->label);
    shadow->how = reading->how;
    shadow->has_pairs = reading->has_pairs;
    shadow->length = reading->length;
    shadow->count = reading->count;
    Text *text = begin_row(self, thread, shadow);
    PUT(text, ",");
    put_bytes(text, reading->label);
    if (reading->length > MOST_ITEMS && since < 0)
        put_rest(self, text, shadow);
    return end_row(self, thread, text, shadow, reading->values, shadow->items, reading->count, since) < 0 ? -1 : 1;
}

static void write_unknown(Recorder *self, Thread *thread, Shadow *shadow, int64_t since)
{
    PyObject *name = PyType_GetName(shadow->type);
    Text *text = begin_row(self, thread, shadow);
    PUT(text, ",\"type\":");
    name ? put_string(text, name) : (PyErr_Clear(), PUT(text, "\"object\""));
    PUT(text, ",\"shape\":\"unknown\"");
    if (since >= 0)
        put_age(text, self, since);
    PUT(text, "}");
    Py_XDECREF(name);
    shadow->knowledge = UNKNOWN;
}

bool note_one_item(Recorder *self, Thread *thread, Shadow *shadow, const Pending *pending)
{
    PyObject *object = shadow->object, **values;
    bool is_dict = (shadow->how == DICT || shadow->how == DEFAULT_DICT) && !((Dict *)object)->values;
    if (pending->part == ANY_PART || shadow->count <= SMALL_COUNT / 4 || (!is_dict && shadow->how != LIST))
        return false;
    size_t width = 1 + is_dict, start, known = shadow->count / width;
    bool has_grown = Py_SIZE(object) == shadow->length + 1;
    if (has_grown && (is_dict || pending->part == LAST_ITEM)) {
        start = shadow->length;
        if (known < start && known < MOST_ITEMS)
            return false;
        values = is_dict ? dict_entry(object, ((Dict *)object)->keys->entry_count - 1) : list_items(object) + start;
    } else if (Py_SIZE(object) == shadow->length && pending->part >= 0 && pending->part < shadow->length) {
        /* An entry's index is its place among the items only in a dict that has no gaps. */
        if (is_dict && ((Dict *)object)->keys->entry_count != shadow->length)
            return false;
        start = pending->part;
        values = is_dict ? dict_entry(object, start) : list_items(object) + start;
        if (start >= known || is_same_item(&self->heap, shadow->items[start * width + is_dict], values[is_dict]))
            return true;
    } else {
        return false;
    }
    shadow->length = Py_SIZE(object);
    size_t count = start < MOST_ITEMS ? width : 0, at = start < known ? start * width : shadow->count;
    self->is_lost |= splice(self, thread, shadow, at, has_grown ? 0 : width, values, count, -1) < 0;
    return true;
}

/* An instance or module and its `__dict__` each learn of the other. */
static int pair_with_dict(Heap *heap, Shadow *shadow)
{
    bool has_attributes = shadow->how == INSTANCE || shadow->how == EXCEPTION
                          || (shadow->how == NAMESPACE && !PyType_Check(shadow->object));
    PyObject *dict = has_attributes ? existing_dict(shadow->object) : NULL;
    Shadow *partner = dict ? shadow_for(heap, dict) : NULL;
    if (partner) {
        partner->partner = shadow->tag;
        shadow->partner = partner->tag;
    }
    return dict && !partner ? -1 : 0;
}

/* Gives whether anything was written. */
static int read_and_write(Recorder *self, Thread *thread, const Visit *visit, Shadow *shadow)
{
    Reading reading;
    int status = read_object(self, thread, &reading, visit, shadow->knowledge == DESCRIBED ? shadow : NULL);
    if (status == 0 && (shadow = shadow_of(&self->heap, visit->tag))) {
        bool is_seen = visit->reason == AFTER_STORE && !thread->is_disturbed;
        /* An array that was left unread has been written before, so what it holds now is news. */
        bool is_news = shadow->knowledge == DESCRIBED || shadow->how == OPAQUE;
        int64_t since = is_news && !is_seen ? shadow->compared_at : -1;
        shadow->type = Py_TYPE(visit->object);
        if (reading.label) {
            bool has_same_label = shadow->knowledge == DESCRIBED
                                  && (reading.label == shadow->label
                                      || PyObject_RichCompareBool(reading.label, shadow->label, Py_EQ) > 0);
            size_t planned = thread->visit_count;
            status = (has_same_label ? write_differences : write_whole)(self, thread, shadow, &reading, since);
            for (; reading.source && planned < thread->visit_count; planned++)
                shadow_at(&self->heap, (uint32_t)thread->visits[planned].tag)->is_made_up = true;
            shadow->witness = reading.witness;
            mark_compared(self, thread, shadow);
            thread->describing -= status > 0 ? OBJECT_COST + (long)reading.count : 0;
            thread->auditing -= reading.source ? PYTHON_COST : 0;
            status = status >= 0 && pair_with_dict(&self->heap, shadow) < 0 ? -1 : status;
        } else if (shadow->knowledge == UNWRITTEN || (shadow->knowledge == DESCRIBED && visit->reason >= AFTER_STORE)) {
            empty_shadow(shadow);
            write_unknown(self, thread, shadow, since);
            shadow->compared_at = self->position;
            status = 1;
        }
    }
    Py_XDECREF(reading.label);
    Py_XDECREF(reading.source);
    return status;
}

/* Plans a visit to each of its items that is an object: all in an audit, and otherwise those that are unknown. */
static int go_on_to_items(Recorder *self, Thread *thread, Shadow *shadow, Reason reason)
{
    shadow->has_unknown_items = false;
    for (size_t index = 0; index < shadow->count; index++) {
        Shadow *item = shadow_of(&self->heap, shadow->items[index].tag);
        if (!item || (!item->is_mortal && !is_read_natively(shadow->how)) || !needs_visit(self, thread, item, reason))
            continue;
        if (plan_visit(thread, item, reason, NO_INSTRUCTION) < 0)
            return -1;
        thread->visits[thread->visit_count - 1].holder = shadow->tag;
    }
    return 0;
}

static void leave_unknown(Recorder *self, Thread *thread, const Visit *visit, Shadow *shadow)
{
    Shadow *holder = shadow_of(&self->heap, visit->holder);
    if (holder)
        holder->has_unknown_items = true;
    if (shadow->knowledge == UNWRITTEN)
        write_unknown(self, thread, shadow, -1);
}

static int make_visit(Recorder *self, Thread *thread, const Visit *visit)
{
    Shadow *shadow = shadow_of(&self->heap, visit->tag);
    Reason reason = visit->reason;
    if (!shadow || (shadow->knowledge == DESCRIBED && (reason == AS_ITEM || (reason == IN_AUDIT && thread->auditing <= 0))))
        return 0;
    bool is_new = shadow->knowledge != DESCRIBED;
    if (is_new && (reason == AS_ITEM || reason == IN_AUDIT) && thread->describing <= 0) {
        leave_unknown(self, thread, visit, shadow);
        return 0;
    }
    thread->auditing -= reason == IN_AUDIT ? OBJECT_COST + shadow->count : 0;
    /* Reading an array is slow, and only unrecorded code can have changed it. */
    bool is_settled = !is_new && reason < AFTER_STORE
                      && (shadow->how == OPAQUE ? shadow->epoch == self->epoch : is_unchanged(self, shadow));
    bool is_skipped = is_settled || (!is_new && (is_being_sorted(shadow) || (!is_read_natively(shadow->how) && is_unchanged(self, shadow))));
    int has_changed = is_skipped ? 0 : read_and_write(self, thread, visit, shadow);
    if (has_changed < 0 || !(shadow = shadow_of(&self->heap, visit->tag)))
        return has_changed < 0 ? -1 : 0;
    if (is_skipped)
        mark_compared(self, thread, shadow);
    bool is_cut = is_read_natively(shadow->how) && shadow->length > shadow->count >> shadow->has_pairs;
    if (visit->ip != NO_INSTRUCTION && ((reason == AFTER_STORE && has_changed) || is_cut))
        add_step(self, thread, (Step){CHANGE, visit->ip, .target = shadow->number});
    if (reason == IN_AUDIT || (reason == IN_SIGHT && shadow->has_unknown_items))
        return go_on_to_items(self, thread, shadow, reason == IN_AUDIT ? IN_AUDIT : AS_ITEM);
    return 0;
}

int make_visits(Recorder *self, Thread *thread)
{
    int status = 0;
    if (!thread->is_sweeping)
        thread->describing = DESCRIBING_BUDGET;
    thread->is_visiting = true;
    for (size_t index = 0; index < thread->visit_count && status == 0; index++) {
        Visit visit = thread->visits[index];
        status = make_visit(self, thread, &visit);
    }
    /* These are the last references only to what Python made for a reading, or another thread has dropped since. */
    while (thread->visit_count)
        Py_DECREF(thread->visits[--thread->visit_count].object);
    thread->is_visiting = false;
    thread->walk = ++self->walks;
    return status;
}

static void release_attached(Recorder *self, Shadow *shadow)
{
    if (shadow->role == CLASS_ROLE) {
        kind_free(shadow->attached);
    } else if (shadow->role == CODE_ROLE) {
        for (Code *code = shadow->attached, *next; code; code = next) {
            next = code->next;
            code_release(code);
        }
    } else {
        ((Module *)shadow->attached)->namespace = NULL;
        vector_remove(&self->modules, shadow->attached);
        module_release(shadow->attached);
    }
}

/* Without a thread, the trace is told nothing. */
void collect_dead(Recorder *self, Thread *thread)
{
    for (Shadow *shadow; (shadow = self->heap.dead);) {
        self->heap.dead = shadow->next;
        if (thread && UNLIKELY(shadow->has_died_changed))
            write_unknown(self, thread, shadow, shadow->compared_at);
        if (thread && shadow->knowledge != UNWRITTEN && !shadow->is_made_up) {
            put_comma(&self->dropped);
            put_number(&self->dropped, shadow->number);
        }
        if (UNLIKELY(shadow->role))
            release_attached(self, shadow);
        recycle_shadow(&self->heap, shadow);
    }
}
