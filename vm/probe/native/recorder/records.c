/* Finds what has changed in a frame, and writes records. */

#include "recorder.h"

int write_record(Recorder *self, const char *data, size_t size)
{
    int problem = self->is_closed || is_inherited(self) ? WRITTEN : sink_write(&self->sink, data, size, false);
    self->position++;
    return LIKELY(problem == WRITTEN) ? 0 : discard(PyObject_CallMethod(self->host, "stopped", "i", problem));
}

int write_text(Recorder *self)
{
    PUT(&self->text, "}\n");
    return text_check(&self->text) < 0 ? -1 : write_record(self, self->text.data, self->text.length);
}

static inline int update_variable(Heap *heap, Frame *frame, size_t index)
{
    Item *item = &frame->items[index];
    if (UNLIKELY(index == frame->code->slot_count))
        return heap_update(heap, frame->namespace, item);
    uintptr_t word = frame_slot(frame->frame, index);
    if (LIKELY((word & TAG_BITS) != INTEGER_TAG))
        return (Item)untagged(word) == *item ? 0 : heap_update(heap, untagged(word), item);
    PyObject *number = PyLong_FromSsize_t((intptr_t)word >> 2);
    int status = number ? heap_update(heap, number, item) : -1;
    Py_XDECREF(number);
    return status;
}

static int put_variables(Recorder *self, Frame *frame, bool is_call)
{
    Text *text = &self->text, *unset = &self->unset;
    const Code *code = frame->code;
    bool is_first = true;
    unset->length = 0;
    for (size_t index = 0; index < code->key_count; index++) {
        const Key *key = &code->keys[index];
        int has_changed = key->text.data ? update_variable(&self->heap, frame, index) : 0;
        if (LIKELY(!has_changed))
            continue;
        if (has_changed < 0)
            return -1;
        if (frame->items[index] == EMPTY) {
            if (unset->length)
                PUT(unset, ",");
            put_span(unset, key->text);
            continue;
        }
        if (!is_first)
            PUT(text, ",");
        else if (is_call)
            PUT(text, ",\"args\":{");
        else
            PUT(text, ",\"set\":{");
        is_first = false;
        put_span(text, key->text);
        PUT(text, ":");
        if (put_item(text, &self->heap, frame->items[index], key->is_secret) < 0)
            return -1;
    }
    if (!is_first)
        PUT(text, "}");
    if (unset->length) {
        PUT(text, ",\"unset\":[");
        put(text, unset->data, unset->length);
        PUT(text, "]");
    }
    return UNLIKELY(unset->has_failed) ? text_check(unset) : 0;
}

static int put_globals(Recorder *self, Module *module, void **globals, size_t count)
{
    Text *text = &self->text;
    bool is_first = true;
    for (size_t index = 0; index < count; index++) {
        Global *global = globals[index];
        if (!global->key.text.data)
            continue;
        int64_t age = heap_age(&self->heap, &global->seen);
        PyObject *const *place = dict_place_with_hint(module->namespace, global->name, &global->hint);
        PyObject *value = LIKELY(place) ? *place : PyDict_GetItemWithError(module->namespace, global->name);
        if (!place && PyErr_Occurred())
            return -1;
        int has_changed = (Item)value == global->item ? 0 : heap_update(&self->heap, value, &global->item);
        if (LIKELY(!has_changed))
            continue;
        if (has_changed < 0)
            return -1;
        if (is_first)
            PUT(text, ",\"globals\":[{");
        else
            PUT(text, ",{");
        is_first = false;
        put_span(text, global->key.text);
        if (global->item != EMPTY) {
            PUT(text, ",\"value\":");
            if (put_item(text, &self->heap, global->item, global->key.is_secret) < 0)
                return -1;
        }
        put_age(text, age);
        PUT(text, "}");
    }
    if (!is_first)
        PUT(text, "]");
    return 0;
}

static int put_value(Recorder *self, PyObject *value)
{
    Item item = heap_track(&self->heap, value, EMPTY);
    if (item == FAILED)
        return -1;
    PUT(&self->text, ",\"value\":");
    int status = put_item(&self->text, &self->heap, item, false);
    item_release(item);
    return status;
}

/* Ends a scan, which has gone well so far if `status` is zero. */
static inline int put_objects(Recorder *self, int status)
{
    if (self->heap.queue.count) {
        status = status < 0 ? status : heap_compare_queued(&self->heap, &self->text);
        heap_end(&self->heap);
    }
    return status;
}

static int scan(Recorder *self, Frame *frame, bool is_call, PyObject *value)
{
    Code *code = frame->code;
    Vector *globals = code->kind == MODULE ? &code->module->globals : &code->globals;
    heap_begin(&self->heap, self->position);
    bool has_failed = (value && put_value(self, value) < 0) || put_variables(self, frame, is_call) < 0
                      || (code->kind == MODULE && module_learn_names(code->module, self->host) < 0)
                      || put_globals(self, code->module, globals->items, globals->count) < 0;
    return put_objects(self, has_failed ? -1 : 0);
}

int finish_record(Recorder *self, Thread *thread, Frame *frame, bool is_call, PyObject *value)
{
    if (scan(self, frame, is_call, value) < 0)
        return -1;
    thread->place = self->position;
    return write_text(self);
}

int write_update(Recorder *self, Frame *frame)
{
    end_head(self, BEGIN(self, "update", frame));
    size_t bare = self->text.length;
    if (scan(self, frame, false, NULL) < 0)
        return -1;
    return self->text.length == bare ? 0 : write_text(self);
}

/* Each global has a scan, and so a budget, of its own. */
static int sweep_module(Recorder *self, Module *module)
{
    if (module_learn_names(module, self->host) < 0)
        return -1;
    for (size_t index = 0; index < module->globals.count; index++) {
        self->text.length = 0;
        PUT(&self->text, "{\"event\":\"update\"");
        size_t bare = self->text.length;
        heap_begin(&self->heap, self->position);
        if (put_objects(self, put_globals(self, module, &module->globals.items[index], 1)) < 0
            || (self->text.length != bare && write_text(self) < 0))
            return -1;
    }
    return 0;
}

int sweep(Recorder *self)
{
    int64_t first_scan = self->heap.scans + 1;
    for (size_t index = 0; index < self->modules.count; index++)
        if (sweep_module(self, self->modules.items[index]) < 0)
            return -1;
    for (size_t index = 0; index < self->active.count; index++) {
        Vector *stack = &((Thread *)self->active.items[index])->stack;
        for (size_t depth = 0; depth < stack->count; depth++)
            if (write_update(self, stack->items[depth]) < 0)
                return -1;
    }
    self->text.length = 0;
    PUT(&self->text, "{\"event\":\"sweep\",\"dropped\":[");
    if (heap_drop_unseen(&self->heap, &self->text, first_scan) < 0)
        return -1;
    PUT(&self->text, "]");
    return write_text(self);
}
