/* Follows each thread's stack through the interpreter's events, and writes a record for each. */

#include "recorder.h"

#include <time.h>

#ifdef __APPLE__
#define PYTHONS_MONOTONIC_CLOCK CLOCK_UPTIME_RAW
#else
#define PYTHONS_MONOTONIC_CLOCK CLOCK_MONOTONIC
#endif

PyAPI_DATA(PyTypeObject) PyCell_Type;

/* The units are those of `Thread.auditing`. */
enum { AUDIT_BUDGET = 4096, CALL_LEVEL_INCOME = 4 };
enum { LEAST_SWEEP_INTERVAL = 1 << 17, SWEEP_DESCRIBING = 1 << 15, MOST_STACKS = 1 << 16, LONGEST_DRAFT = 1 << 15 };
enum { NO_OFFSET = -2 };

static inline char *emit_time(Recorder *self, char *out)
{
    struct timespec now;
    clock_gettime(PYTHONS_MONOTONIC_CLOCK, &now);
    return EMIT_FIELD(out, "time", (uint64_t)(now.tv_sec * 1000000000LL + now.tv_nsec - self->start_time) / 1000);
}

static inline Site *site_at(const Code *code, int offset)
{
    return &code->bytecode.sites[offset < 0 ? 0 : offset / 2];
}

static inline bool is_running_as(const Frame *frame, RawFrame raw)
{
    return frame && frame->raw == raw && frame->code->object == raw_code(raw);
}

static Frame *frame_new(RawFrame raw, Code *code, int64_t number)
{
    Frame *frame = allocate(sizeof(Frame) + code->key_count * sizeof(Variable));
    if (!frame)
        return NULL;
    frame->raw = raw;
    frame->code = code;
    frame->number = number;
    frame->digit_count = emit_number(frame->digits, number) - frame->digits;
    frame->raising = NO_INSTRUCTION;
    frame->awaited = NULL;
    frame->callee = NULL;
    frame->depth = frame->stored = frame->audited_in = 0;
    frame->has_unwritten = frame->has_pending = frame->has_raised = frame->reads_only = false;
    frame->may_bind = true;
    memset(frame->variables, 0, code->key_count * sizeof(Variable));
    code->holders++;
    return frame;
}

static void frame_free(Frame *frame)
{
    for (size_t index = 0; index < frame->code->key_count; index++)
        release_item(frame->variables[index].item);
    code_release(frame->code);
    free(frame);
}

void pop_frame(Thread *thread)
{
    Frame *frame = thread->top;
    thread->top = frame->caller;
    frame_free(frame);
}

static int plan_audit(Recorder *self, Thread *thread, Frame *frame)
{
    frame->audited_in = self->epoch;
    if (compare_variables(self, thread, frame, 0) < 0)
        return -1;
    for (size_t index = 0; index < frame->code->key_count; index++) {
        Item item = frame->variables[index].item;
        if (item.tag && !track(self, thread, item.address, IN_AUDIT, false).address)
            return -1;
    }
    return compare_globals(self, thread, frame->code, IN_AUDIT);
}

/* Compares all that the frame can reach, as far as the budget goes, and pays for that. */
static int audit(Recorder *self, Thread *thread, Frame *frame)
{
    thread->auditing = AUDIT_BUDGET;
    int status = plan_audit(self, thread, frame) < 0 ? -1 : visit_planned(self, thread);
    self->credit -= AUDIT_BUDGET - thread->auditing + 1;
    return status;
}

/* Brings the frame's variables and all pending changes into the draft. */
ALWAYS_INLINE int catch_changes(Recorder *self, Thread *thread, Frame *frame, uint64_t stored, bool may_audit)
{
    if (frame->has_pending && compare_pending(self, thread, frame) < 0)
        return -1;
    if ((frame->may_bind && compare_variables(self, thread, frame, stored) < 0) || visit_planned(self, thread) < 0)
        return -1;
    bool is_due = ++self->credit > 0 && (frame->audited_in != self->epoch || self->credit > AMPLE_CREDIT);
    return UNLIKELY(may_audit && is_due) ? audit(self, thread, frame) : 0;
}

static inline int finish_event(Recorder *self, Thread *thread, Frame *frame, bool is_call)
{
    thread->place = self->position;
    return finish_record(self, frame, is_call);
}

typedef enum { CALLED, RESUMED, RUNNING } Arrival;

/* How a frame came to run: its caller's offset, the stack between them, and any fields from the host. */
typedef struct {
    int from;
    long via;
    PyObject *fields;
    /* The frame object of one that is adopted. */
    PyObject *object;
} Link;

/* The number of the frame that was last at this place, or zero. */
static inline int64_t take_old_number(Recorder *self, const void *place)
{
    return (intptr_t)table_take(&self->away, (uintptr_t)place);
}

/* The frame is not on the stack until its record is written, so meanwhile its rows belong to no frame. */
static int push(Recorder *self, Thread *thread, RawFrame raw, Code *code, Arrival arrival, Link link, int offset)
{
    int64_t number = code->can_yield || arrival != CALLED ? take_old_number(self, raw) : 0;
    number = arrival == CALLED ? 0 : number || !link.object ? number : take_old_number(self, link.object);
    Frame *frame = frame_new(raw, code, number ? number : ++self->frame_count);
    if (!frame)
        return -1;
    thread->author = 0;
    int status = UNLIKELY(code->is_new) ? compare_globals(self, thread, code, IN_SIGHT) : 0;
    code->is_new = false;
    status = status < 0 ? status : catch_changes(self, thread, frame, 0, self->level == CALL_LEVEL || self->credit > AMPLE_CREDIT);
    size_t size = LONGEST_HEAD + Py_SIZE(code->label) + (link.fields ? Py_SIZE(link.fields) : 0);
    self->text.length = 0;
    if (status < 0 || !text_reserve(&self->text, size)) {
        frame_free(frame);
        return -1;
    }
    char *out = arrival == CALLED    ? BEGIN(self, thread, "call", frame)
                : arrival == RESUMED ? BEGIN(self, thread, "resume", frame)
                                     : BEGIN(self, thread, "running", frame);
    out = emit(EMIT(out, ","), bytes_of(code->label), Py_SIZE(code->label));
    if ((frame->caller = thread->top))
        out = emit_frame(EMIT(out, ",\"parent\":"), frame->caller);
    if (link.from != NO_OFFSET)
        out = EMIT_FIELD(out, "from", link.from);
    if (link.via)
        out = EMIT_FIELD(out, "via", link.via);
    if (link.fields)
        out = emit(out, bytes_of(link.fields), Py_SIZE(link.fields));
    if (arrival != CALLED)
        out = EMIT_FIELD(out, "ip", offset);
    end_head(self, emit_time(self, out));
    thread->top = frame;
    return finish_event(self, thread, frame, arrival == CALLED);
}

/* The number of the run of unrecorded frames outside this one. The host puts the stack right first, if it is not. */
static long find_via(Recorder *self, Thread *thread, RawFrame raw)
{
    uint64_t hash = !thread->top;
    RawFrame outer = raw_caller(raw);
    for (; outer && !is_running_as(thread->top, outer); outer = raw_caller(outer)) {
        Shadow *code = shadow_for(&self->heap, raw_code(outer));
        if (!code)
            return -1;
        hash = mix(mix(hash, code->tag), raw_offset(outer)) | 1;
    }
    bool is_intact = outer || !thread->top;
    long via = is_intact ? (intptr_t)table_get(&self->stacks, hash) - 1 : -1;
    if (via >= 0)
        return via;
    int64_t top = thread->top ? thread->top->number : 0;
    PyObject *frame = frame_object(raw), *answer = frame ? ask(self, thread, "settle", frame, NULL) : NULL;
    via = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    if (self->stacks.count > MOST_STACKS)
        table_clear(&self->stacks, NULL);
    bool is_kept = via >= 0 && is_intact && top == (thread->top ? thread->top->number : 0);
    return is_kept && table_set(&self->stacks, hash, (void *)(intptr_t)(via + 1)) < 0 ? -1 : via;
}

/* An argument can have been the result of a call on the caller's line, which must not be written unmasked. */
static void note_secret_arguments(const Code *code, RawFrame raw)
{
    for (size_t index = 0; index < code->slot_count; index++) {
        PyObject *value = code->keys[index].is_secret ? slot_value(raw_slots(raw)[index]) : NULL;
        if (value)
            note_secret(Py_IS_TYPE(value, &PyCell_Type) && *cell_contents(value) ? *cell_contents(value) : value);
    }
}

/* Writes what the caller has done so far on its line. */
static inline int leave_caller(Recorder *self, Thread *thread, Frame *caller, const Code *callee, bool is_direct)
{
    thread->author = caller->number;
    if (is_direct && caller->has_pending && caller->pending.may_be_recorded)
        caller->has_pending = false;
    if (is_direct && caller->callee == callee->object && !callee->can_yield)
        caller->awaited = NULL;
    return catch_changes(self, thread, caller, 0, false) < 0 ? -1 : write_update(self, thread, caller);
}

static int enter(Recorder *self, Thread *thread, RawFrame raw, Code *code)
{
    RawFrame outer = raw_caller(raw);
    bool is_direct = outer && is_running_as(thread->top, outer);
    Link link = {NO_OFFSET};
    /* The host may let other threads run, and they may learn this code anew. */
    code->holders++;
    int status = UNLIKELY(!is_direct) && (link.via = find_via(self, thread, raw)) < 0 ? -1 : 0;
    if (status == 0 && UNLIKELY(!thread->top || (!is_direct && code->is_coroutine))) {
        link.fields = ask(self, thread, "whereabouts", thread->top ? Py_False : Py_True, code->is_coroutine ? Py_True : Py_False);
        status = link.fields ? 0 : -1;
    }
    if (UNLIKELY(code->has_secret_variable))
        note_secret_arguments(code, raw);
    self->epoch += !is_direct;
    if (status == 0 && thread->top) {
        link.from = raw_offset(thread->top->raw);
        status = leave_caller(self, thread, thread->top, code, is_direct);
    }
    int offset = raw_offset(raw);
    if (status == 0)
        status = push(self, thread, raw, code, site_at(code, offset)->marks & STARTS ? CALLED : RESUMED, link, offset);
    Py_XDECREF(link.fields);
    code_release(code);
    return status;
}

/* Deals with the instruction that has just ended. */
ALWAYS_INLINE int settle_then_take(Recorder *self, Thread *thread, Frame *frame, const Site *site)
{
    if (frame->has_pending && compare_pending(self, thread, frame) < 0)
        return -1;
    frame->has_pending = false;
    return frame->awaited ? take_result(self, thread, frame, site, NULL) : 0;
}

static inline int line(Recorder *self, Thread *thread, Frame *frame)
{
    int offset = raw_offset(frame->raw);
    const Site *site = site_at(frame->code, offset);
    frame->raising = NO_INSTRUCTION;
    if (UNLIKELY(self->level == CALL_LEVEL))
        return 0;
    if (settle_then_take(self, thread, frame, site) < 0 || catch_changes(self, thread, frame, frame->stored, true) < 0)
        return -1;
    frame->stored = site->stored;
    frame->may_bind = site->marks & BINDING_LINE || frame->has_raised;
    char *out = EMIT_FIELD(BEGIN(self, thread, "line", frame), "line", site->line);
    out = EMIT_FIELD(out, "ip", offset);
    end_head(self, site->marks & AGAIN ? EMIT(out, ",\"again\":true") : out);
    if (frame_layout.minor_version == 11)
        want_opcodes(frame->raw, site->marks & BUSY_LINE || self->level == OP_LEVEL);
    return finish_event(self, thread, frame, false);
}

static int write_operation(Recorder *self, Thread *thread, Frame *frame, const Site *site, int offset)
{
    if (!frame->depth) {
        PyObject *object = frame_object(frame->raw), *depth = object ? ask(self, thread, "depth", object, NULL) : NULL;
        frame->depth = depth ? PyLong_AsLong(depth) : -1;
        if (discard(depth) < 0)
            return -1;
    }
    if (catch_changes(self, thread, frame, 0, false) < 0)
        return -1;
    frame->has_pending = false;
    long height = site->height;
    if (frame_layout.minor_version == 11)
        height = raw_stack_end(frame->raw, 0) - raw_slots(frame->raw) - frame->code->slot_count;
    char *out = BEGIN(self, thread, "op", frame);
    out = EMIT_FIELD(EMIT_FIELD(out, "step", self->position), "ip", offset);
    out = emit(EMIT(out, ",\"op\":\""), opcode_name(site->opcode), strlen(opcode_name(site->opcode)));
    out = site->line ? EMIT_FIELD(EMIT(out, "\""), "line", site->line) : EMIT(out, "\",\"line\":null");
    out = height < 0 ? EMIT(out, ",\"stack_height\":null") : EMIT_FIELD(out, "stack_height", height);
    end_head(self, EMIT_FIELD(out, "call_depth", frame->depth));
    return finish_event(self, thread, frame, false);
}

static inline int operation(Recorder *self, Thread *thread, Frame *frame)
{
    int offset = raw_offset(frame->raw);
    Site *site = site_at(frame->code, offset);
    if (!is_busy_site(site) && self->level != OP_LEVEL)
        return UNWANTED;
    thread->lag = 1;
    if (settle_then_take(self, thread, frame, site) < 0)
        return -1;
    if (site->marks & BRANCH)
        add_step(self, thread, (Step){BRANCH_TAKEN, offset});
    if (UNLIKELY(self->level == OP_LEVEL) && write_operation(self, thread, frame, site, offset) < 0)
        return -1;
    /* What the last instruction changed is compared before this one's target is, which may be the same object. */
    if (visit_planned(self, thread) < 0)
        return -1;
    /* A loop on one line can run for long without a line event. */
    if (UNLIKELY(self->draft.objects.length > LONGEST_DRAFT || self->draft.step_count > MOST_STEPS - 8)
        && (catch_changes(self, thread, frame, 0, false) < 0 || write_update(self, thread, frame) < 0))
        return -1;
    if (site->action && (before_instruction(self, thread, frame, site) < 0 || visit_planned(self, thread) < 0))
        return -1;
    return WANTED;
}

/* The exception's only argument, if that is its message and nothing in it can need masking. Otherwise NULL. */
static PyObject *plain_message(PyObject *error)
{
    PyObject *arguments = (PyObject *)word_of(error, EXCEPTION_ARGS);
    if (word_of(Py_TYPE(error), TYPE_STR) != word_of(PyExc_BaseException, TYPE_STR) || has_secrets() || !arguments
        || !PyTuple_CheckExact(arguments) || Py_SIZE(arguments) != 1)
        return NULL;
    PyObject *message = tuple_items(arguments)[0];
    return PyUnicode_CheckExact(message) && is_atom(message) && ascii_of(message) ? message : NULL;
}

static int raised(Recorder *self, Thread *thread, Frame *frame, PyObject *error)
{
    int offset = frame->raising = raw_offset(frame->raw);
    Draft *draft = claim_draft(self, thread);
    Step *last = draft->step_count ? &draft->steps[draft->step_count - 1] : NULL;
    if (last && last->kind >= CHANGE && last->ip == offset && frame->has_pending) {
        Py_XDECREF(last->key.atom);
        Py_XDECREF(last->value.atom);
        draft->step_count--;
    }
    frame->awaited = NULL;
    frame->stored = 0;
    frame->may_bind = frame->has_raised = true;
    Kind *kind = kind_of(self, thread, error);
    if (!kind || catch_changes(self, thread, frame, 0, true) < 0)
        return -1;
    frame->has_pending = false;
    PyObject *message = kind->is_announced ? plain_message(error) : NULL;
    PyObject *field = message ? PyType_GetName(Py_TYPE(error)) : ask(self, thread, "exception", error, NULL);
    if (!field || !(kind = kind_of(self, thread, error))) {
        Py_XDECREF(field);
        return -1;
    }
    kind->is_announced = true;
    Text *text = &self->text;
    end_head(self, emit_time(self, EMIT_FIELD(BEGIN(self, thread, "raise", frame), "ip", offset)));
    if (message) {
        PUT(text, ",\"exception\":{\"type\":");
        put_string(text, field);
        PUT(text, ",\"message\":");
        put_string(text, message);
        PUT(text, "}");
    } else {
        put_bytes(text, field);
    }
    Py_DECREF(field);
    if (frame_layout.minor_version == 11)
        want_opcodes(frame->raw, self->level != CALL_LEVEL);
    return finish_event(self, thread, frame, false);
}

static inline int leave(Recorder *self, Thread *thread, Frame *frame, Event event, PyObject *value)
{
    if (event == RETURN_OR_YIELD_OR_UNWIND) {
        int offset = raw_offset(frame->raw), marks = frame->raising == offset ? 0 : site_at(frame->code, offset)->marks;
        event = marks & RETURNS ? RETURN : marks & YIELDS ? YIELD : UNWIND;
    }
    if (frame->has_pending && compare_pending(self, thread, frame) < 0)
        return -1;
    frame->has_pending = false;
    if (frame->awaited && event == RETURN && take_result(self, thread, frame, frame->awaited, value) < 0)
        return -1;
    Item item = event == UNWIND ? (Item){0} : track(self, thread, value, IN_SIGHT, false);
    int status = event != UNWIND && !item.address ? -1 : catch_changes(self, thread, frame, frame->stored, true);
    if (status == 0) {
        char *out = event == RETURN  ? BEGIN(self, thread, "return", frame)
                    : event == YIELD ? BEGIN(self, thread, "yield", frame)
                                     : BEGIN(self, thread, "unwind", frame);
        out = emit_time(self, out);
        end_head(self, item.address ? EMIT(out, ",\"value\":") : out);
        if (item.address)
            put_item(&self->text, self, item, false);
        status = finish_event(self, thread, frame, false);
    }
    release_item(item);
    /* A generator's frame stays where it is. One that unwinds moves into its frame object, which a traceback holds. */
    void *place = event == YIELD ? (void *)frame->raw : raw_object(frame->raw);
    if (status == 0 && place && event == RETURN)
        table_take(&self->away, (uintptr_t)place);
    else if (status == 0 && place)
        status = table_set(&self->away, (uintptr_t)place, (void *)(intptr_t)frame->number);
    pop_frame(thread);
    return status;
}

/* For a frame that began before the recording did, or that a greenlet has come back to. */
static Frame *catch_up(Recorder *self, Thread *thread, RawFrame raw)
{
    PyObject *frame = frame_object(raw);
    self->epoch++;
    if (!frame || discard(ask(self, thread, "catch_up", frame, NULL)) < 0)
        return NULL;
    return is_running_as(thread->top, raw) ? thread->top : NULL;
}

static inline int tidy_up(Recorder *self, Thread *thread)
{
    if (self->heap.dead) {
        collect_dead(self, thread);
        tell_of_the_dead(self);
    }
    return UNLIKELY(self->position >= self->next_sweep) ? sweep(self, thread, false) : 0;
}

int handle_event(Recorder *self, Thread *thread, Event event, RawFrame raw, PyObject *detail)
{
    Frame *frame = thread->top;
    thread->lag = 0;
    if (event == ENTER || UNLIKELY(!is_running_as(frame, raw))) {
        Code *code;
        if (find_code(self, thread, raw, NULL, &code) < 0)
            return -1;
        if (!code)
            return known_code(self, raw_code(raw))->standing == WAITING ? WANTED : UNWANTED;
        if (event != ENTER && !(frame = catch_up(self, thread, raw)))
            return -1;
        if (frame_layout.minor_version == 11)
            want_opcodes(raw, self->level != CALL_LEVEL);
        if (event == ENTER) {
            /* No store is seen at the call level, so every object may have changed since the last event. */
            self->epoch += self->level == CALL_LEVEL;
            self->credit += self->level == CALL_LEVEL ? CALL_LEVEL_INCOME : 0;
            return enter(self, thread, raw, code) < 0 ? -1 : WANTED;
        }
    }
    thread->author = frame->number;
    if (event == OPERATION)
        return operation(self, thread, frame);
    self->epoch += self->level == CALL_LEVEL;
    int status = event == LINE    ? line(self, thread, frame)
                 : event == RAISE ? raised(self, thread, frame, detail)
                                  : leave(self, thread, frame, event, detail);
    thread->author = 0;
    return status < 0 || tidy_up(self, thread) < 0 ? -1 : WANTED;
}

int adopt_frame(Recorder *self, Thread *thread, PyObject *frame, PyObject *fields, int offset)
{
    Code *code;
    if (find_code(self, thread, frame_words(frame), frame, &code) < 0)
        return -1;
    return code ? push(self, thread, frame_words(frame), code, RUNNING, (Link){NO_OFFSET, 0, fields, frame}, offset) : 0;
}

int drop_frame(Recorder *self, Thread *thread)
{
    if (!thread->top)
        return 0;
    write_draft(self);
    thread->author = 0;
    end_head(self, BEGIN(self, thread, "drop", thread->top));
    thread->top->has_unwritten = false;
    int status = finish_record(self, thread->top, false);
    pop_frame(thread);
    return status;
}

PyAPI_FUNC(PyThreadState *) PyInterpreterState_ThreadHead(PyInterpreterState *interpreter);
PyAPI_FUNC(PyThreadState *) PyThreadState_Next(PyThreadState *state);

/* A thread's frames can be read only if it is still alive and they are still on its stack. */
static RawFrame innermost_frame(const Thread *thread)
{
    PyThreadState *state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    while (state && state != thread->state)
        state = PyThreadState_Next(state);
    return state ? running_frame(state) : NULL;
}

static int plan_audits(Recorder *self, Thread *own, Thread *thread)
{
    RawFrame raw = thread->top ? innermost_frame(thread) : NULL;
    for (Frame *frame = thread->top; frame; frame = frame->caller) {
        while (raw && !is_running_as(frame, raw))
            raw = raw_caller(raw);
        if (raw && plan_audit(self, own, frame) < 0)
            return -1;
    }
    return 0;
}

int sweep(Recorder *self, Thread *thread, bool is_thorough)
{
    enum { UNLIMITED = INT_MAX, SWEEP_SHARE = 4 };
    thread->lag = 0;
    thread->author = thread->top ? thread->top->number : 0;
    if (thread->top && thread->top->has_pending
        && (compare_pending(self, thread, thread->top) < 0 || visit_planned(self, thread) < 0))
        return -1;
    self->epoch++;
    thread->author = 0;
    thread->auditing = UNLIMITED;
    thread->describing = is_thorough ? SWEEP_DESCRIBING : 0;
    int status = 0;
    FOR_EACH_THREAD(self, each)
        status = status < 0 ? status : plan_audits(self, thread, each);
    for (size_t index = 0; index < self->modules.count && status == 0; index++) {
        Module *module = self->modules.items[index];
        status = compare_module(self, thread, module, IN_AUDIT, is_thorough && module->is_project);
    }
    thread->is_sweeping = true;
    thread->is_thorough = is_thorough;
    status = status < 0 ? status : visit_planned(self, thread);
    thread->is_sweeping = thread->is_thorough = false;
    collect_dead(self, thread);
    FOR_EACH_THREAD(self, each)
        for (Frame *frame = each->top; frame && status == 0; frame = frame->caller)
            if (frame->has_unwritten && (thread->author = frame->number))
                status = write_update(self, thread, frame);
    thread->author = 0;
    write_draft(self);
    static const char RECORD[] = "{\"event\":\"sweep\",\"dropped\":[]}\n";
    if (status == 0)
        write_record(self, RECORD, sizeof RECORD - 1);
    self->next_sweep = self->position + LEAST_SWEEP_INTERVAL + (UNLIMITED - thread->auditing) / SWEEP_SHARE;
    return status;
}
