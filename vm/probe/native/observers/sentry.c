/* The watches' sentry: at each event of the project's code it asks the guards whether anything has changed.
 *
 * It also keeps what is needed to say who made a change: the line that each thread is running, which thread looked
 * last, and how often the GIL had changed hands by then. ../../plugins/watches/sentry.py is the same in Python.
 *
 * Only this one rations its work. Comparing a large value after every line would make a busy loop thousands of times
 * slower, so the bulk checks are paid for from two allowances, each of which starts afresh when the program is resumed
 * and grows by a twentieth of the time that passes:
 *
 * - The larger one pays for a look before and after each of the first runs of a line, and each run of a line that may
 *   have changed the value before. Most changes that people hunt come from such lines, and are blamed exactly.
 * - The smaller one pays for looks at any other event.
 *
 * The lines that have run since the last full look are kept. When a change is found, all of them are its suspects.
 */

#include "guard.h"

#include <time.h>

#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif

enum { FIRST_RUNS = 2, SUSPECT_RUNS = 1 << 30, SHARE_OF_TIME = 20, IDLE_EVENTS = 32 };
/* In nanoseconds: what timing a look costs, which is as much as a small look itself. */
enum { CLOCK_COST = 100 };
typedef enum { ROUTINE, CAREFUL, NO_LOOK } Allowance;
/* In nanoseconds. */
static const int64_t ALLOWANCES[NO_LOOK] = {[ROUTINE] = 20000000, [CAREFUL] = 1000000000};

/* With no code, the thread is outside the project. */
typedef struct {
    Code *code;
    int line;
} Place;

typedef struct {
    Observer observer;
    /* Tuples: the guards, and the frames whose exits are always reported. */
    PyObject *guards, *frames;
    bool reports_always, has_bulk, has_tests;
    /* By thread, a tuple of code and line. The entry of `thread` is in `place` instead. */
    PyObject *running;
    uintptr_t thread, last_looker;
    Place place;
    /* The interpreter's count of how often the GIL has changed hands, and what it was at the last look. */
    const unsigned long *switches;
    unsigned long switches_seen;
    /* The places that have run since the last full look, as pairs of code and line. Each look begins a new round. */
    Vector behind;
    uint32_t round;
    /* For each allowance, the time until which it is used up. */
    int64_t spent_until[NO_LOOK];
    /* How often the allowances have started afresh. */
    unsigned renewals;
    /* Even reading the clock costs, so after a refusal this many events are refused without it. */
    unsigned idle_events;
} Sentry;

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

static inline Site *site_of(Place place)
{
    unsigned index = place.code ? place.line - place.code->first_line : 0;
    return place.code && index < (unsigned)place.code->line_count ? &place.code->sites[index] : NULL;
}

/* Threads. */

static int save_place(Sentry *self)
{
    PyObject *ident = PyLong_FromSize_t(self->thread);
    Place place = self->place;
    PyObject *entry = place.code ? Py_BuildValue("Oi", place.code->object, place.line) : Py_NewRef(Py_None);
    int status = ident && entry ? PyDict_SetItem(self->running, ident, entry) : -1;
    Py_XDECREF(entry);
    Py_XDECREF(ident);
    return status;
}

static int adopt_thread(Sentry *self, uintptr_t thread)
{
    /* On 3.11 making a tuple can start a collection, whose finalizers would let other threads in. */
    int was_collecting = PyGC_Disable(), status = self->thread ? save_place(self) : 0;
    if (was_collecting)
        PyGC_Enable();
    PyObject *ident = status < 0 ? NULL : PyLong_FromSize_t(thread);
    if (!ident)
        return -1;
    PyObject *entry = PyDict_GetItem(self->running, ident);
    Py_DECREF(ident);
    self->thread = thread;
    self->place = (Place){NULL};
    if (entry && PyTuple_CheckExact(entry) && Py_SIZE(entry) == 2) {
        self->place.code = table_get(&self->observer.codes, (uintptr_t)tuple_items(entry)[0]);
        self->place.line = event_number(tuple_items(entry)[1]);
    }
    return 0;
}

/* The innermost of the frame's callers that is the project's. */
static inline Place caller_of(Sentry *self, const uintptr_t *words)
{
    while (words && (words = (uintptr_t *)words[layout.previous])) {
        PyObject *object = untagged(words[layout.code]);
        Code *code = self->observer.last_code;
        if (!code || code->object != object)
            code = object ? table_get(&self->observer.codes, (uintptr_t)object) : NULL;
        if (code)
            return (Place){code, code_line_at(code, words[INSTRUCTION] - ((uintptr_t)object + layout.bytecode))};
    }
    return (Place){NULL};
}

/* Looking. */

ALWAYS_INLINE bool guards_hold(Sentry *self, PyObject *frame, bool is_bulk)
{
    /* A check can compare two keys of a dict. In the rare case that this runs Python, the guards may be replaced. */
    PyObject *guards = Py_NewRef(self->guards);
    bool holds = true;
    for (Py_ssize_t index = 0; holds && index < Py_SIZE(guards); index++) {
        Guard *guard = (Guard *)tuple_items(guards)[index];
        holds = is_bulk ? !guard->tests.count && checks_hold(&guard->bulk, frame)
                        : checks_hold(&guard->quick, frame);
    }
    Py_DECREF(guards);
    return holds;
}

static inline bool is_careful(const Site *site)
{
    return site && site->runs <= site->extra_careful_runs + FIRST_RUNS;
}

/* Which allowance pays for a full look between the line that has run and the next one, if any can. */
ALWAYS_INLINE Allowance choose_allowance(Sentry *self, Event event, Place next)
{
    Site *before = site_of(self->place), *after = site_of(next);
    bool was_careful = is_careful(before);
    if (event == LINE && is_careful(after))
        after->runs++;
    /* When a thread leaves the project, there may be no later chance to look. */
    bool wants_care = was_careful || is_careful(after) || !next.code;
    if (!wants_care && self->idle_events && self->idle_events--)
        return NO_LOOK;
    int64_t now = nanoseconds(CLOCK_MONOTONIC_COARSE);
    self->idle_events = now < self->spent_until[ROUTINE] ? IDLE_EVENTS : 0;
    if (!self->idle_events)
        return ROUTINE;
    return wants_care && now >= self->spent_until[CAREFUL] ? CAREFUL : NO_LOOK;
}

static void charge(Sentry *self, Allowance allowance, int64_t started)
{
    int64_t now = nanoseconds(CLOCK_MONOTONIC), fullest = now - SHARE_OF_TIME * ALLOWANCES[allowance];
    int64_t spent = now - started + CLOCK_COST;
    self->spent_until[allowance] = Py_MAX(self->spent_until[allowance], fullest) + SHARE_OF_TIME * spent;
}

ALWAYS_INLINE int fall_behind(Sentry *self)
{
    Site *site = site_of(self->place);
    if (!site || site->round == self->round)
        return 0;
    site->round = self->round;
    if (vector_reserve(&self->behind, 2) < 0)
        return -1;
    self->behind.items[self->behind.count++] = self->place.code;
    self->behind.items[self->behind.count++] = (void *)(intptr_t)self->place.line;
    return 0;
}

static inline void begin_round(Sentry *self)
{
    self->behind.count = 0;
    self->round++;
}

static inline Place place_behind(Sentry *self, size_t index)
{
    return (Place){self->behind.items[index], (int)(intptr_t)self->behind.items[index + 1]};
}

static void suspect_lines(Sentry *self)
{
    for (size_t index = 0; index <= self->behind.count; index += 2) {
        Site *site = site_of(index < self->behind.count ? place_behind(self, index) : self->place);
        if (site)
            site->extra_careful_runs = SUSPECT_RUNS;
    }
}

/* The arguments of `report`. It makes objects, so the collector is off meanwhile. */
static PyObject *take_trail(Sentry *self, PyObject *frame, Event event)
{
    PyObject *behind = PyList_New(0);
    for (size_t index = 0; behind && index < self->behind.count; index += 2) {
        Place place = place_behind(self, index);
        PyObject *entry = Py_BuildValue("Oi", place.code->object, place.line);
        if (!entry || PyList_Append(behind, entry) < 0)
            Py_CLEAR(behind);
        Py_XDECREF(entry);
    }
    begin_round(self);
    unsigned long looker = self->last_looker;
    return behind ? Py_BuildValue("OOkkN", frame, event_names[event], self->switches_seen, looker, behind) : NULL;
}

static int report(Sentry *self, PyObject *frame, Event event, uintptr_t thread)
{
    int was_collecting = PyGC_Disable();
    PyObject *arguments = take_trail(self, frame, event);
    if (was_collecting)
        PyGC_Enable();
    int outcome = arguments ? report_outcome(PyObject_CallObject(self->observer.report, arguments)) : -1;
    Py_XDECREF(arguments);
    if (outcome < 0 || (self->thread != thread && adopt_thread(self, thread) < 0))
        return -1;
    return outcome == TOO_DEEP ? fall_behind(self) : 0;
}

static inline bool is_watched(Sentry *self, PyObject *frame)
{
    const uintptr_t *words = Py_SIZE(self->frames) ? running_words(frame) : NULL;
    for (Py_ssize_t index = 0; index < Py_SIZE(self->frames); index++)
        if (frame_words(tuple_items(self->frames)[index]) == words)
            return true;
    return false;
}

/* Makes the bulk checks, and reports if any check has failed. With NO_LOOK for an allowance, it reports at once. */
static int look_fully(Sentry *self, PyObject *frame, Event event, Allowance allowance)
{
    uintptr_t thread = self->thread;
    bool must_report = allowance == NO_LOOK;
    int64_t started = nanoseconds(CLOCK_MONOTONIC);
    if (!must_report && guards_hold(self, frame, true)) {
        begin_round(self);
        charge(self, allowance, started);
        return 0;
    }
    if (!frame && !(frame = (PyObject *)PyEval_GetFrame()))
        return 0;
    bool is_routine = !must_report && self->has_tests;
    if (self->has_bulk && !is_routine)
        suspect_lines(self);
    unsigned renewals = self->renewals;
    if (report(self, frame, event, thread) < 0)
        return -1;
    /* Time spent in a stop is free. */
    if (is_routine && renewals == self->renewals)
        charge(self, allowance, started);
    return 0;
}

/* The thread has finished its line, or left it for a while, and goes on to `next`. */
ALWAYS_INLINE int look(Sentry *self, PyObject *frame, Event event, Place next)
{
    uintptr_t thread = current_thread();
    if (!is_program_running(&self->observer, thread))
        return 0;
    if (UNLIKELY(thread != self->thread) && adopt_thread(self, thread) < 0)
        return -1;
    /* Other threads may run during a report, so the look counts as made before it. */
    unsigned long switches = *self->switches;
    bool must_report = self->reports_always || !guards_hold(self, frame, false)
                       || (event > LINE && is_watched(self, frame));
    if (UNLIKELY(must_report || self->has_bulk)) {
        Allowance allowance = must_report ? NO_LOOK : choose_allowance(self, event, next);
        if ((must_report || allowance != NO_LOOK ? look_fully(self, frame, event, allowance) : fall_behind(self)) < 0)
            return -1;
    }
    self->switches_seen = switches;
    self->last_looker = thread;
    self->place = next;
    return 0;
}

/* The callbacks. */

CALLBACK(on_line)
{
    Sentry *self = (Sentry *)callback->observer;
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(&self->observer, arguments[0], NULL, &code) : FAILED;
    if (UNLIKELY(lookup != FOUND))
        return answer_without_code(lookup);
    return none_unless_failed(look(self, NULL, LINE, (Place){code, event_number(arguments[1])}) < 0);
}

/* A frame that resumes goes on in the middle of a line, with no line event. */
CALLBACK(on_resume)
{
    Sentry *self = (Sentry *)callback->observer;
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(&self->observer, arguments[0], NULL, &code) : FAILED;
    if (lookup != FOUND)
        return answer_without_code(lookup);
    Place next = {code, code_line_at(code, event_number(arguments[1]))};
    return none_unless_failed(look(self, NULL, CALL, next) < 0);
}

/* Only a body on the line of its `def` or `lambda` needs this: without it, that has no line event. */
CALLBACK(on_start)
{
    Code *code;
    Lookup lookup = has_arguments(count, 2) ? observer_find(callback->observer, arguments[0], NULL, &code) : FAILED;
    if (lookup != FOUND)
        return answer_without_code(lookup);
    if (code_line_at(code, code->start + 2) != code_line_at(code, code->start))
        return Py_NewRef(disable);
    return on_resume(callback, arguments, count, names);
}

ALWAYS_INLINE PyObject *on_leave(Callback *callback, PyObject *const *arguments, size_t count, Event event)
{
    Sentry *self = (Sentry *)callback->observer;
    Code *code;
    Lookup lookup = has_arguments(count, 3) ? observer_find(&self->observer, arguments[0], NULL, &code) : FAILED;
    if (lookup != FOUND)
        return answer_without_code(lookup);
    return none_unless_failed(look(self, NULL, event, caller_of(self, running_words(NULL))) < 0);
}

CALLBACK(on_return)
{
    return on_leave(callback, arguments, count, RETURN);
}

CALLBACK(on_yield)
{
    return on_leave(callback, arguments, count, YIELD);
}

/* This event cannot be disabled. */
CALLBACK(on_unwind)
{
    PyObject *answer = on_leave(callback, arguments, count, RETURN);
    Py_XDECREF(answer);
    return none_unless_failed(!answer);
}

CALLBACK(trace)
{
    Sentry *self = (Sentry *)callback->observer;
    int event = trace_event(arguments, count);
    if (event < 0 || event == OTHER_EVENT)
        return none_unless_failed(event < 0);
    PyObject *frame = arguments[0];
    Code *code;
    Lookup lookup = observer_find(&self->observer, frame_code(frame), frame, &code);
    /* A call that starts has a line event next. An exception matters only to tell how a watched frame ends. */
    bool is_idle = event == CALL ? lookup == FOUND && frame_offset(frame) <= code->start
                                 : event == EXCEPTION && !is_watched(self, frame);
    if (lookup == FOUND && !is_idle) {
        Place next = event == RETURN ? caller_of(self, frame_words(frame))
                                     : (Place){code, code_line_at(code, frame_offset(frame))};
        lookup = look(self, frame, event, next) < 0 ? FAILED : FOUND;
    }
    return event == CALL ? answer_to_call(callback, lookup) : none_unless_failed(lookup == FAILED);
}

/* The methods. Their twins in sentry.py say what they do. */

static PyObject *arm(Sentry *self, PyObject *arguments)
{
    PyObject *guards, *frames;
    int reports_always;
    if (!PyArg_ParseTuple(arguments, "O!O!p", &PyTuple_Type, &guards, &PyTuple_Type, &frames, &reports_always))
        return NULL;
    bool has_bulk = false, has_tests = false;
    for (Py_ssize_t index = 0; index < Py_SIZE(guards); index++) {
        Guard *guard = (Guard *)tuple_items(guards)[index];
        if (!Py_IS_TYPE((PyObject *)guard, guard_type))
            return PyErr_Format(PyExc_TypeError, "a sentry takes guards");
        has_bulk |= guard_is_large(guard);
        has_tests |= guard->tests.count > 0;
    }
    for (Py_ssize_t index = 0; index < Py_SIZE(frames); index++)
        if (!Py_IS_TYPE(tuple_items(frames)[index], frame_type))
            return PyErr_Format(PyExc_TypeError, "a sentry follows frames");
    PyObject *replaced = PyTuple_New(2);
    if (!replaced)
        return NULL;
    PyTuple_SetItem(replaced, 0, self->guards);
    PyTuple_SetItem(replaced, 1, self->frames);
    self->guards = Py_NewRef(guards);
    self->frames = Py_NewRef(frames);
    self->reports_always = reports_always;
    self->has_bulk = has_bulk;
    self->has_tests = has_tests;
    return replaced;
}

static PyObject *know(Sentry *self, PyObject *frame)
{
    Code *code;
    if (!Py_IS_TYPE(frame, frame_type))
        return PyErr_Format(PyExc_TypeError, "a sentry follows frames");
    return none_unless_failed(observer_find(&self->observer, frame_code(frame), frame, &code) == FAILED);
}

static PyObject *running_lines(Sentry *self, PyObject *unused)
{
    int was_collecting = PyGC_Disable();
    PyObject *copy = self->thread && save_place(self) < 0 ? NULL : PyDict_Copy(self->running);
    if (was_collecting)
        PyGC_Enable();
    return copy;
}

static PyObject *renew(Sentry *self, PyObject *unused)
{
    self->spent_until[ROUTINE] = self->spent_until[CAREFUL] = 0;
    self->idle_events = 0;
    self->renewals++;
    Py_RETURN_NONE;
}

static PyObject *restart(Sentry *self, PyObject *unused)
{
    self->thread = self->last_looker = 0;
    self->switches_seen = *self->switches;
    begin_round(self);
    return renew(self, NULL);
}

static PyObject *sentry_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static const unsigned long UNCOUNTED = 0;
    PyObject *context, *running;
    unsigned long switches;
    if (!PyArg_ParseTuple(arguments, "O!O!k", &PyTuple_Type, &context, &PyDict_Type, &running, &switches))
        return NULL;
    Sentry *self = (Sentry *)observer_new(type, context);
    if (!self)
        return NULL;
    self->guards = PyTuple_New(0);
    self->frames = PyTuple_New(0);
    self->running = Py_NewRef(running);
    self->switches = switches ? (const unsigned long *)switches : &UNCOUNTED;
    self->round = 1;
    return (PyObject *)self;
}

static PyMethodDef methods[] = {
    METHOD(arm, METH_VARARGS), METHOD(know, METH_O), METHOD(running_lines, METH_NOARGS),
    METHOD(renew, METH_NOARGS), METHOD(restart, METH_NOARGS), {NULL},
};

static PyGetSetDef callbacks[] = {
    CALLBACK_ATTRIBUTE(on_start), CALLBACK_ATTRIBUTE(on_resume), CALLBACK_ATTRIBUTE(on_line),
    CALLBACK_ATTRIBUTE(on_return), CALLBACK_ATTRIBUTE(on_yield), CALLBACK_ATTRIBUTE(on_unwind),
    CALLBACK_ATTRIBUTE(trace), {NULL},
};

PyType_Spec sentry_spec = {
    .name = "_langdebug_probe.Sentry",
    .basicsize = sizeof(Sentry),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, sentry_new}, {Py_tp_methods, methods}, {Py_tp_getset, callbacks}, {0}},
};
