/* What surrounds each event: whose turn it is, the calls into Python, and starting afresh. */

#include "recorder.h"

enum { HEADROOM = 200, MOST_ATTEMPTS = 4 };

static Thread *find_thread(Recorder *self, uintptr_t ident)
{
    Thread *thread = table_get(&self->threads, ident);
    if (!thread && (thread = allocate_zeroed(sizeof(Thread)))) {
        thread->ident = ident;
        thread->walk = ++self->walks;
        if (table_set(&self->threads, ident, thread) < 0) {
            free(thread);
            thread = NULL;
        }
    }
    if (!thread)
        PyErr_Clear();
    return thread;
}

bool is_debuggers_turn(Recorder *self)
{
    PyObject *number = PyLong_FromSize_t(thread_ident());
    int found = number ? PyDict_Contains(self->parked, number) : -1;
    Py_XDECREF(number);
    if (found < 0)
        PyErr_Clear();
    return found;
}

/* Keeps the exception that is set, for the end of the event. */
static void keep_error(Thread *thread)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    if (thread->error && thread->error != error)
        PyException_SetContext(error, thread->error);
    else
        Py_XDECREF(thread->error);
    thread->error = error;
    Py_DECREF(type);
    Py_XDECREF(traceback);
}

/* The host turns its own faults into warnings, and gives NotImplemented. So an exception is a signal handler's. */
static PyObject *call_host(Recorder *self, Thread *thread, PyObject *name, PyObject *first, PyObject *second)
{
    static PyObject *answer_name;
    if (!answer_name && !(answer_name = PyUnicode_InternFromString("answer")))
        return NULL;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        allow_calls(thread->state, HEADROOM);
        PyObject *answer = PyObject_CallMethodObjArgs(self->host, answer_name, name, first, second, NULL);
        allow_calls(thread->state, -HEADROOM);
        if (answer || PyErr_ExceptionMatches(PyExc_RecursionError) || PyErr_ExceptionMatches(PyExc_MemoryError))
            return answer;
        keep_error(thread);
    }
    return NULL;
}

PyObject *ask(Recorder *self, Thread *thread, const char *method, PyObject *first, PyObject *second)
{
    PyObject *name = PyUnicode_InternFromString(method);
    PyObject *answer = name ? call_host(self, thread, name, first, second) : NULL;
    Py_XDECREF(name);
    if (self->thread != thread) {
        self->thread = thread;
        self->switches++;
        thread->is_disturbed = true;
        /* It may have been writing for another thread's frame, which may have left by now. */
        if (!thread->top || thread->author != thread->top->number)
            thread->author = 0;
    }
    if (answer == Py_NotImplemented || is_over(self))
        Py_CLEAR(answer);
    return answer;
}

void forget_everything(Recorder *self)
{
    FOR_EACH_THREAD(self, thread)
        while (thread->top)
            pop_frame(thread);
    heap_bury_all(&self->heap);
    collect_dead(self, NULL);
    clear_draft(&self->draft);
    self->dropped.length = 0;
    table_clear(&self->stacks, NULL);
    forget_labels(self);
}

static void thread_free(void *thread)
{
    Py_XDECREF(((Thread *)thread)->error);
    free(((Thread *)thread)->visits);
    free(thread);
}

void let_go(Recorder *self)
{
    if (!self->host || self->generation != generation)
        return;
    forget_everything(self);
    heap_close(&self->heap);
    self->thread = NULL;
    table_clear(&self->threads, thread_free);
    table_clear(&self->away, NULL);
    table_clear(&self->effects, NULL);
    vector_clear(&self->modules, NULL);
    Text *texts[] = {&self->text, &self->dropped, &self->draft.globals, &self->draft.objects};
    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++)
        text_clear(texts[index]);
    Py_CLEAR(self->host);
}

/* Drops the segment before the one that has just been completed. */
static void drop_old_segment(Recorder *self)
{
    enum { HEADER_AND_MARKER = 2 };
    Segments *segments = &self->segments;
    int64_t shift = segments->position - HEADER_AND_MARKER;
    segments->skipped += shift + !segments->skipped;
    char marker[LONGEST_HEAD];
    char *out = EMIT_FIELD(EMIT(marker, "{\"event\":\"lost\""), "segment", segments->number);
    out = EMIT(EMIT_FIELD(out, "skipped", segments->skipped), "}\n");
    int error = sink_drop_middle(&self->sink, marker, out - marker, segments->offset);
    if (error) {
        self->problem = error;
        return;
    }
    self->position -= shift;
    self->next_sweep -= shift;
    FOR_EACH_THREAD(self, thread)
        thread->place = thread->place > shift ? thread->place - shift : 0;
}

/* After this the trace builds on nothing that it has said. Running frames keep their numbers. */
static int start_afresh(Recorder *self, Thread *thread, bool is_new_segment)
{
    Segments *segments = &self->segments;
    if (!self->is_lost)
        write_draft(self);
    FOR_EACH_THREAD(self, each)
        for (Frame *frame = each->top; frame; frame = frame->caller)
            if (table_set(&self->away, (uintptr_t)frame->raw, (void *)(intptr_t)frame->number) < 0)
                return -1;
    forget_everything(self);
    heap_watch(&self->heap);
    self->is_lost = false;
    if (is_new_segment && segments->number > 1)
        drop_old_segment(self);
    char record[LONGEST_HEAD], *out = EMIT(record, "{\"event\":\"lost\"");
    if (is_new_segment)
        out = EMIT_FIELD(out, "segment", ++segments->number);
    write_record(self, record, EMIT(out, "}\n") - record);
    if (is_new_segment) {
        segments->offset = self->sink.records_end;
        segments->position = self->position;
    }
    /* This sets a flag and runs no Python, so no other thread can rely on the host's memory first. */
    return PyObject_SetAttrString(self->host, "must_forget", Py_True);
}

/* What the other thread has stored is written under its own frame. A call into unrecorded code may still be running. */
static int take_over(Recorder *self, Thread *thread)
{
    Frame *other = self->thread ? self->thread->top : NULL;
    self->thread = thread;
    self->switches++;
    if (!other || !other->has_pending || self->is_lost)
        return 0;
    if (other->pending.is_foreign) {
        self->epoch++;
        return 0;
    }
    thread->author = other->number;
    return compare_pending(self, thread, other) < 0 ? -1 : visit_planned(self, thread);
}

Thread *begin_any_turn(Recorder *self, PyThreadState *state, bool is_event)
{
    uintptr_t ident = thread_ident();
    Thread *thread = LIKELY(self->thread && self->thread->ident == ident) ? self->thread : find_thread(self, ident);
    /* A busy thread has events only from the program's finalizers and signal handlers, which `ask` can set off. */
    if (UNLIKELY(!thread || thread->is_busy || (self->is_lost && self->busy_count)))
        return NULL;
    thread->state = state;
    thread->is_busy = true;
    thread->is_disturbed = false;
    self->busy_count++;
    if (UNLIKELY(self->thread != thread) && take_over(self, thread) < 0) {
        PyErr_Clear();
        self->is_lost = true;
    }
    bool is_new_segment = is_event && is_segment_full(self);
    if (UNLIKELY(self->is_lost || is_new_segment) && self->busy_count == 1 && !is_over(self)
        && start_afresh(self, thread, is_new_segment) < 0) {
        PyErr_Clear();
        self->is_lost = true;
    }
    return thread;
}

static void tell_of_problem(Recorder *self, Thread *thread)
{
    PyObject *problem = PyLong_FromLong(self->problem);
    if (!problem || discard(ask(self, thread, "stop", problem, NULL)) < 0)
        PyErr_Clear();
    Py_XDECREF(problem);
    self->is_closed = true;
}

int end_any_turn(Recorder *self, Thread *thread, int status)
{
    if (UNLIKELY(status < 0)) {
        PyErr_Clear();
        self->is_lost = true;
        while (thread->visit_count)
            Py_DECREF(thread->visits[--thread->visit_count].object);
    }
    if (UNLIKELY(self->problem != WRITTEN) && !is_over(self))
        tell_of_problem(self, thread);
    thread->is_busy = false;
    self->busy_count--;
    PyObject *error = thread->error;
    /* On 3.11 an exception would make the interpreter drop the trace function, so callbacks.c raises it later. */
    bool raises = UNLIKELY(error) && (!thread->raises_later || self->is_closed);
    if (raises)
        thread->error = NULL;
    if (UNLIKELY(self->is_closed) && !self->busy_count)
        let_go(self);
    if (raises)
        PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), error, PyException_GetTraceback(error));
    return raises ? -1 : 0;
}
