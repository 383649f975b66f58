/* Follows each thread's stack through the interpreter's events. The caller holds the lock. */

#include "recorder.h"

enum { SWEEP_EVENTS = 1 << 16, NO_OFFSET = -2 };

#ifdef __APPLE__
#define PYTHONS_MONOTONIC_CLOCK CLOCK_UPTIME_RAW
#else
#define PYTHONS_MONOTONIC_CLOCK CLOCK_MONOTONIC
#endif

/* How a frame came to run: the host's fields or else its caller's offset, and its own offset unless it is new. */
typedef struct {
    PyObject *fields;
    int from, offset;
} Link;

static inline char *emit_time(Recorder *self, char *out)
{
    struct timespec now;
    clock_gettime(PYTHONS_MONOTONIC_CLOCK, &now);
    return EMIT_FIELD(out, "time", (now.tv_sec * 1000000000LL + now.tv_nsec - self->epoch) / 1000);
}

static Thread *find_thread(Recorder *self, uintptr_t ident)
{
    Thread *thread = table_get(&self->threads, ident);
    if (thread || !(thread = allocate_zeroed(sizeof(Thread))))
        return thread;
    thread->ident = ident;
    if (table_set(&self->threads, ident, thread) == 0)
        return thread;
    free(thread);
    return NULL;
}

static inline Thread *current_thread(Recorder *self)
{
    if (UNLIKELY(!self->thread || self->thread->ident != self->lock.owner))
        self->thread = find_thread(self, self->lock.owner);
    return self->thread;
}

static inline Frame *innermost(const Thread *thread)
{
    return thread->stack.count ? thread->stack.items[thread->stack.count - 1] : NULL;
}

static void replace_code(Recorder *self, PyObject *object)
{
    Code *old = table_take(&self->codes, (uintptr_t)object);
    if (old) {
        old->is_replaced = true;
        code_release(old);
    }
}

static int learn_code(Recorder *self, PyObject *frame, Code **code)
{
    PyObject *object = frame_code(frame), *facts = PyObject_CallMethod(self->host, "register", "(O)", frame);
    if (!facts)
        return -1;
    int status = 0;
    *code = NULL;
    if (facts == Py_None) {
        replace_code(self, object);
        if (!table_get(&self->ignored, (uintptr_t)object)
            && (status = table_set(&self->ignored, (uintptr_t)object, object)) == 0)
            Py_INCREF(object);
    } else if (PyTuple_Check(facts)) {
        replace_code(self, object);
        *code = code_new(object, facts, &self->modules, self->host);
        if ((status = *code ? table_set(&self->codes, (uintptr_t)object, *code) : -1) < 0)
            code_release(*code);
    }
    Py_DECREF(facts);
    return status;
}

/* `*code` is NULL for a frame that is not recorded. */
static inline int find_code(Recorder *self, PyObject *frame, Code **code)
{
    *code = table_get(&self->codes, (uintptr_t)frame_code(frame));
    return LIKELY(*code && (*code)->module->namespace == frame_globals(frame)) ? 0 : learn_code(self, frame, code);
}

typedef enum { CALLED, RESUMED, RUNNING } Arrival;

/* A `number` of zero asks for a new one. */
static int push(
    Recorder *self, Thread *thread, PyObject *object, Code *code, Arrival arrival, int64_t number, Link link)
{
    Frame *parent = innermost(thread), *frame = frame_new(object, code, number ? number : ++self->frame_count);
    if (!frame)
        return -1;
    if ((!parent && vector_append(&self->active, thread) < 0) || vector_append(&thread->stack, frame) < 0) {
        frame_free(frame);
        return -1;
    }
    Span fields = {0};
    if ((link.fields && span_of(link.fields, &fields) < 0)
        || (!text_reserve(&self->text, LONGEST_HEAD + code->label.size + fields.size) && text_check(&self->text) < 0))
        return -1;
    char *out = arrival == CALLED    ? BEGIN(self, "call", frame)
                : arrival == RESUMED ? BEGIN(self, "resume", frame)
                                     : BEGIN(self, "running", frame);
    out = emit(EMIT(out, ","), code->label.data, code->label.size);
    if (parent)
        out = emit_frame(EMIT(out, ",\"parent\":"), parent);
    out = link.fields ? emit(out, fields.data, fields.size) : EMIT_FIELD(out, "from", link.from);
    if (link.offset != NO_OFFSET)
        out = EMIT_FIELD(out, "ip", link.offset);
    end_head(self, emit_time(self, out));
    return finish_record(self, thread, frame, arrival == CALLED, NULL);
}

static void pop(Recorder *self, Thread *thread)
{
    Frame *frame = thread->stack.items[--thread->stack.count];
    if (!thread->stack.count)
        vector_remove(&self->active, thread);
    frame_free(frame);
}

static inline int64_t take_old_number(Recorder *self, PyObject *frame)
{
    return (intptr_t)table_take(&self->away, (uintptr_t)frame);
}

static int enter(Recorder *self, Thread *thread, PyObject *frame, Code *code)
{
    Frame *caller = innermost(thread);
    int is_direct = caller ? frame_is_called_by(frame, caller->frame) : 0;
    if (is_direct < 0)
        return -1;
    Link link = {.from = is_direct ? frame_offset(caller->frame) : 0, .offset = frame_offset(frame)};
    /* The host may register the same code again, for an outer frame that has other globals. */
    code->holders++;
    int status = is_direct || (link.fields = PyObject_CallMethod(self->host, "link", "(O)", frame)) ? 0 : -1;
    if (status == 0 && innermost(thread))
        status = write_update(self, innermost(thread));
    if (status == 0) {
        int64_t number = take_old_number(self, frame);
        bool starts = code_mark(code, link.offset) & STARTS;
        link.offset = starts ? NO_OFFSET : link.offset;
        status = push(self, thread, frame, code, starts ? CALLED : RESUMED, starts ? 0 : number, link);
    }
    Py_XDECREF(link.fields);
    code_release(code);
    return status;
}

static inline Frame *make_innermost(Recorder *self, Thread *thread, PyObject *frame)
{
    Frame *top = innermost(thread);
    if (LIKELY(top && top->frame == frame))
        return top;
    if (discard(PyObject_CallMethod(self->host, "catch_up", "(O)", frame)) < 0)
        return NULL;
    if (!(top = innermost(thread)))
        PyErr_SetString(PyExc_RuntimeError, "the running frame is unknown to the recorder");
    return top;
}

static inline int line(Recorder *self, Thread *thread, Frame *top, long number)
{
    top->raising = NOT_RAISING;
    if (!self->has_lines)
        return 0;
    int offset = frame_offset(top->frame);
    bool is_again = code_mark(top->code, offset) & AGAIN;
    char *out = EMIT_FIELD(BEGIN(self, "line", top), "line", number);
    out = EMIT_FIELD(out, "ip", offset);
    end_head(self, is_again ? EMIT(out, ",\"again\":true") : out);
    return finish_record(self, thread, top, false, NULL);
}

static int raised(Recorder *self, Thread *thread, Frame *top, PyObject *error)
{
    top->raising = frame_offset(top->frame);
    end_head(self, EMIT_FIELD(BEGIN(self, "raise", top), "ip", top->raising));
    if (put_exception(&self->text, &self->heap.kinds, self->host, error) < 0)
        return -1;
    return finish_record(self, thread, top, false, NULL);
}

static int leave(Recorder *self, Thread *thread, Frame *top, Event event, PyObject *value)
{
    if (event == RETURN_OR_YIELD_OR_UNWIND) {
        int offset = frame_offset(top->frame), mark = top->raising == offset ? 0 : code_mark(top->code, offset);
        event = mark & RETURNS ? RETURN : mark & YIELDS ? YIELD : UNWIND;
    }
    if (thread->stack.count > 1 && write_update(self, thread->stack.items[thread->stack.count - 2]) < 0)
        return -1;
    char *out = event == RETURN  ? BEGIN(self, "return", top)
                : event == YIELD ? BEGIN(self, "yield", top)
                                 : BEGIN(self, "unwind", top);
    end_head(self, emit_time(self, out));
    if (finish_record(self, thread, top, false, event == UNWIND ? NULL : value) < 0
        || (event != RETURN && table_set(&self->away, (uintptr_t)top->frame, (void *)(intptr_t)top->number) < 0))
        return -1;
    pop(self, thread);
    return 0;
}

static inline int dispatch(
    Recorder *self, Thread *thread, Event event, PyObject *frame, Code *code, PyObject *detail, long number)
{
    if (event == ENTER)
        return enter(self, thread, frame, code);
    Frame *top = make_innermost(self, thread, frame);
    if (!top)
        return -1;
    if (event == LINE)
        return line(self, thread, top, number);
    return event == RAISE ? raised(self, thread, top, detail) : leave(self, thread, top, event, detail);
}

int handle_event(Recorder *self, Event event, PyObject *frame, PyObject *detail, long number)
{
    if (UNLIKELY(self->is_lost) && recover(self) < 0)
        return -1;
    self->is_lost = true;
    Thread *thread = current_thread(self);
    if (!thread)
        return -1;
    Frame *top = innermost(thread);
    Code *code = top && top->frame == frame && !top->code->is_replaced ? top->code : NULL;
    if (!code && find_code(self, frame, &code) < 0)
        return -1;
    if (code) {
        self->heap.tick++;
        if (dispatch(self, thread, event, frame, code, detail, number) < 0
            || (self->heap.tick % SWEEP_EVENTS == 0 && sweep(self) < 0))
            return -1;
    }
    self->is_lost = false;
    return 0;
}

int adopt_frame(Recorder *self, PyObject *frame, PyObject *fields, int offset)
{
    Code *code;
    Thread *thread = current_thread(self);
    if (!thread || find_code(self, frame, &code) < 0)
        return -1;
    Link link = {.fields = fields, .offset = offset};
    return code ? push(self, thread, frame, code, RUNNING, take_old_number(self, frame), link) : 0;
}

int drop_frame(Recorder *self)
{
    Thread *thread = current_thread(self);
    if (!thread)
        return -1;
    if (!innermost(thread)) {
        PyErr_SetString(PyExc_RuntimeError, "the recorder has no frame to drop");
        return -1;
    }
    end_head(self, BEGIN(self, "drop", innermost(thread)));
    pop(self, thread);
    return write_text(self);
}

void forget(Recorder *self)
{
    heap_end(&self->heap);
    for (size_t index = 0; index < self->active.count; index++)
        vector_clear(&((Thread *)self->active.items[index])->stack, frame_free);
    vector_clear(&self->active, NULL);
    table_clear(&self->away, NULL);
    table_clear(&self->codes, code_release);
    vector_clear(&self->modules, module_free);
    heap_forget(&self->heap);
}

int recover(Recorder *self)
{
    static const char RECORD[] = "{\"event\":\"lost\"}\n";
    if (!self->is_lost)
        return 0;
    forget(self);
    if (write_record(self, RECORD, sizeof RECORD - 1) < 0)
        return -1;
    self->is_lost = false;
    return 0;
}
