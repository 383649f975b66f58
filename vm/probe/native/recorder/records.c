/* Puts the draft and a frame's variables into records, and writes them. Nothing here runs Python. */

#include "recorder.h"

/* The dead are listed once their numbers take this many bytes. */
enum { LONGEST_DROPPED = 2048 };

void write_record(Recorder *self, const char *data, size_t size)
{
    if (LIKELY(self->problem == WRITTEN && !is_over(self)))
        self->problem = sink_write(&self->sink, data, size, false);
    self->position++;
}

void put_item(Text *text, Recorder *self, Item item, bool is_secret)
{
    if (!item.tag) {
        put_atom(text, item.address, is_secret);
        return;
    }
    /* An object that has died since it was tracked keeps its number until its shadow is recycled. */
    PUT(text, "{\"ref\":");
    put_number(text, shadow_at(&self->heap, (uint32_t)item.tag)->number);
    PUT(text, "}");
}

void put_age(Text *text, Recorder *self, int64_t compared_at)
{
    self->draft.has_age = true;
    PUT_FIELD(text, "age", self->position > compared_at ? self->position - compared_at : 1);
}

static void put_value(Text *text, Value value, bool is_secret)
{
    if (value.atom) {
        PUT(text, ",");
        put_atom(text, value.atom, is_secret);
    } else {
        PUT(text, ",{\"ref\":");
        put_number(text, value.number);
        PUT(text, "}");
    }
}

static void put_step(Text *text, const Step *step)
{
    put(text, "[", step->kind != BRANCH_TAKEN);
    put_number(text, step->ip);
    if (step->kind >= CHANGE) {
        PUT(text, ",");
        put_number(text, step->target);
    }
    if (step->kind >= DELETION)
        put_value(text, step->key, false);
    if (step->kind == RESULT || step->kind == ASSIGNMENT)
        put_value(text, step->value, step->is_secret);
    put(text, "]", step->kind != BRANCH_TAKEN);
}

ALWAYS_INLINE void put_steps(Text *text, const Draft *draft, StepKind first, StepKind last, const char *opening)
{
    bool has_begun = false;
    for (const Step *step = draft->steps; step < draft->steps + draft->step_count; step++) {
        if (step->kind < first || step->kind > last)
            continue;
        has_begun ? PUT(text, ",") : put(text, opening, strlen(opening));
        has_begun = true;
        put_step(text, step);
    }
    if (has_begun)
        PUT(text, "]");
}

ALWAYS_INLINE void put_rows(Text *text, Text *rows, const char *opening)
{
    if (rows->length) {
        put(text, opening, strlen(opening));
        put(text, rows->data, rows->length);
        PUT(text, "]");
    }
}

static inline bool is_empty(const Draft *draft)
{
    return !(draft->step_count | draft->globals.length | draft->objects.length);
}

void clear_draft(Draft *draft)
{
    while (draft->step_count) {
        Step *step = &draft->steps[--draft->step_count];
        Py_XDECREF(step->key.atom);
        Py_XDECREF(step->value.atom);
    }
    draft->globals.length = draft->objects.length = 0;
    draft->globals.has_failed = draft->objects.has_failed = draft->has_age = false;
}

static void put_draft(Text *text, Draft *draft)
{
    if (draft->step_count) {
        put_steps(text, draft, RESULT, RESULT, ",\"results\":[");
        put_steps(text, draft, BRANCH_TAKEN, BRANCH_TAKEN, ",\"branches\":[");
        put_steps(text, draft, CHANGE, ASSIGNMENT, ",\"stores\":[");
    }
    put_rows(text, &draft->globals, ",\"globals\":[");
    put_rows(text, &draft->objects, ",\"objects\":[");
    text->has_failed |= draft->globals.has_failed | draft->objects.has_failed;
    clear_draft(draft);
}

static inline int write_text(Recorder *self)
{
    PUT(&self->text, "}\n");
    if (UNLIKELY(self->text.has_failed)) {
        self->text.has_failed = false;
        self->is_lost = true;
        return -1;
    }
    write_record(self, self->text.data, self->text.length);
    return 0;
}

void write_draft(Recorder *self)
{
    if (is_empty(&self->draft))
        return;
    char *out = EMIT(self->text.data, "{\"event\":\"update\"");
    end_head(self, self->draft.author ? EMIT_FIELD(out, "frame", self->draft.author) : out);
    put_draft(&self->text, &self->draft);
    write_text(self);
}

void add_step(Recorder *self, Thread *thread, Step step)
{
    Draft *draft = claim_draft(self, thread);
    if (UNLIKELY(draft->step_count == MOST_STEPS))
        write_draft(self);
    draft->steps[draft->step_count++] = step;
    /* Without its frame, an offset means nothing. */
    if (UNLIKELY(!draft->author)) {
        draft->step_count--;
        Py_XDECREF(step.key.atom);
        Py_XDECREF(step.value.atom);
    }
}

static void put_variables(Recorder *self, Frame *frame, bool is_call)
{
    Text *text = &self->text;
    const Code *code = frame->code;
    size_t bound = 0, unbound = 0;
    for (size_t index = 0; index < code->key_count; index++) {
        Variable *variable = &frame->variables[index];
        if (!variable->is_unwritten || (!variable->item.address && ++unbound))
            continue;
        bound++ ? PUT(text, ",") : is_call ? PUT(text, ",\"args\":{") : PUT(text, ",\"set\":{");
        put(text, code->keys[index].text, code->keys[index].size);
        put_item(text, self, variable->item, code->keys[index].is_secret);
        variable->is_unwritten = false;
    }
    if (bound)
        PUT(text, "}");
    if (UNLIKELY(unbound)) {
        PUT(text, ",\"unset\":[");
        for (size_t index = 0; index < code->key_count; index++) {
            if (frame->variables[index].is_unwritten) {
                put_comma(text);
                put(text, code->keys[index].text, code->keys[index].size - 1);
                frame->variables[index].is_unwritten = false;
            }
        }
        PUT(text, "]");
    }
    frame->has_unwritten = false;
}

static void write_dropped(Recorder *self)
{
    self->text.length = 0;
    PUT(&self->text, "{\"event\":\"forget\"");
    put_rows(&self->text, &self->dropped, ",\"dropped\":[");
    self->dropped.length = 0;
    write_text(self);
}

int finish_record(Recorder *self, Frame *frame, bool is_call)
{
    if (frame->has_unwritten)
        put_variables(self, frame, is_call);
    if (!is_empty(&self->draft))
        put_draft(&self->text, &self->draft);
    return write_text(self);
}

int write_update(Recorder *self, Thread *thread, Frame *frame)
{
    if (!frame->has_unwritten && is_empty(claim_draft(self, thread)))
        return 0;
    end_head(self, BEGIN(self, thread, "update", frame));
    return finish_record(self, frame, false);
}

void tell_of_the_dead(Recorder *self)
{
    if (self->dropped.length > LONGEST_DROPPED && is_empty(&self->draft))
        write_dropped(self);
}
