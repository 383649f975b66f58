/* The write log: its state, and what its parts offer each other.
 *
 * The interpreter reports each line, call and return of recorded code, and each instruction that can change an object.
 * Such an event comes before the instruction runs, so it only notes the target (stores.c). At the frame's next event
 * the target is compared with its shadow, and the difference becomes a row of the next record (objects.c). So the cost
 * follows what the program writes. What unrecorded code changes is found in three ways: the operands of a call into it
 * are compared afterwards, an object is compared when a frame next takes hold of it, and audits and sweeps go through
 * all that frames can reach, as often as a budget allows. A change found in the last two ways has an `age`.
 *
 * There is no lock. The GIL is enough for as long as no Python runs, and Python runs only in `ask`, which is called
 * between whole rows. Rows that wait for their record are in the draft, and a thread that finds another's rows there
 * writes them out first. Whatever the program's signal handlers raise meanwhile is kept, and raised after the event.
 */
#pragma once

#include "atoms.h"
#include "bytecode.h"
#include "frames.h"
#include "sink.h"

#include <pthread.h>

typedef struct {
    PyObject *name;
    Item item;
    int64_t compared_at;
    bool is_secret, is_shown;
} Global;

/* The globals of recorded code. It is attached to the shadow of their dict, and outlives it if a Code still needs it. */
typedef struct {
    /* NULL once the dict has died. */
    PyObject *namespace;
    Tag tag;
    /* Its field `module`, as JSON. */
    PyObject *label;
    /* Of Global: by the address of its name, and in order. */
    Table by_name;
    Vector globals;
    /* The position at which all its names were last listed. */
    int64_t listed_at;
    bool is_project;
    size_t holders;
} Module;

/* ../../plugins/recording/codes.py has the same numbers. */
typedef enum { FUNCTION, MODULE, CLASS_BODY } Scope;
/* WAITING is for code in scope, while the function that the recording begins with has not been called. */
typedef enum { IGNORED, WAITING, RECORDED } Standing;

typedef struct {
    /* Its name in quotes and a colon, or NULL for a slot that is not shown. */
    char *text;
    size_t size;
    bool is_secret;
} Key;

/* A code object, as run with one dict of globals. It is attached to the code object's shadow. */
typedef struct Code {
    Standing standing;
    Module *module;
    /* For the same code object with other globals. */
    struct Code *next;
    size_t holders;
    PyObject *object;
    Scope scope;
    bool is_coroutine, can_yield, has_secret_variable;
    /* No frame of it has been written yet, so neither have its globals. */
    bool is_new;
    /* The fields `function` and `code`, as JSON. */
    PyObject *label;
    Bytecode bytecode;
    /* Of Global: those that it names. */
    Vector globals;
    /* A class's body has one more key than slots, for its namespace. */
    size_t slot_count, key_count;
    Key keys[];
} Code;

typedef struct {
    Item item;
    bool is_unwritten;
} Variable;

/* How much of a target an instruction can have changed. The index of an item or a dict's entry stands for that alone. */
enum { ANY_PART = -1, LAST_ITEM = -2 };
enum { MOST_TARGETS = 12 };

/* What the frame's last instruction may have changed, to be compared at its next event. */
typedef struct {
    Tag targets[MOST_TARGETS];
    size_t count;
    Py_ssize_t part;
    /* One global of the frame's own, or the dict of globals in which any may change. */
    Global *global;
    Tag module;
    /* The instruction's offset, if a change needs a row of `stores` that it does not have yet. */
    int ip;
    /* Unrecorded code runs for it, unless it turns out to lead straight into recorded code. */
    bool is_foreign, may_be_recorded;
    /* The recorder's `switches` when it began. */
    uint32_t switches;
} Pending;

typedef struct Frame {
    struct Frame *caller;
    RawFrame raw;
    Code *code;
    int64_t number;
    char digits[LONGEST_NUMBER];
    size_t digit_count;
    /* The instruction whose result is wanted, and the code that it calls if that is a Python function. */
    Site *awaited;
    PyObject *callee;
    /* It calls a C function that changes nothing. */
    bool reads_only;
    /* The offset of an exception that no line has followed yet. */
    int raising;
    /* Its depth among all frames, for the op level; and its place from the top, while the host looks for frames. */
    long depth, rank;
    /* The variables that its line surely stores. */
    uint64_t stored;
    uint32_t audited_in;
    bool has_unwritten, has_pending;
    /* Whether its line can bind a variable. After an exception any can, because instructions without a line clean up. */
    bool may_bind, has_raised;
    Pending pending;
    Variable variables[];
} Frame;

/* Why an object is looked at. */
typedef enum {
    /* It is an item of something that is being written: describe it, if it is new and the budget allows. */
    AS_ITEM,
    /* A frame has taken hold of it: describe it, or find changes that were not seen. */
    IN_SIGHT,
    /* The same, because it is about to be changed. */
    AS_TARGET,
    /* The same, and go on to its items, as far as the budget allows. */
    IN_AUDIT,
    /* An instruction has had the chance to change it. */
    AFTER_STORE,
    /* The same, but so has another thread. */
    AFTER_RACE,
} Reason;

typedef struct {
    /* A reference. */
    PyObject *object;
    Tag tag, holder;
    Reason reason;
    int ip;
} Visit;

typedef struct {
    uintptr_t ident;
    PyThreadState *state;
    /* Its innermost recorded frame. */
    Frame *top;
    /* The position of its last event. */
    int64_t place;
    /* The objects that its event has yet to look at. */
    Visit *visits;
    size_t visit_count, visit_capacity;
    uint32_t walk;
    /* What the event may still spend on describing and on auditing. An object costs 4, and each of its items 1. */
    long describing, auditing;
    /* The number of the frame that its rows belong to, or zero. */
    int64_t author;
    /* One while the event lies between two records, and so says nothing of the state at the next. */
    int lag;
    bool is_busy, is_visiting, is_sweeping, is_thorough;
    /* Another thread had an event while this one was in `ask`. */
    bool is_disturbed;
    /* What a signal handler raised in `ask`. */
    PyObject *error;
    bool raises_later;
} Thread;

/* An atom, to which it is a reference, or else an object's number. */
typedef struct {
    PyObject *atom;
    int64_t number;
} Value;

typedef enum { RESULT, BRANCH_TAKEN, CHANGE, DELETION, ASSIGNMENT } StepKind;

/* A row of `results`, `branches` or `stores`. It becomes text last, when it is known which strings are secret. */
typedef struct {
    StepKind kind;
    int ip;
    bool is_secret;
    int64_t target;
    Value key, value;
} Step;

enum { MOST_STEPS = 128 };

/* The rows that wait for their record. */
typedef struct {
    int64_t author;
    Text globals, objects;
    Step steps[MOST_STEPS];
    size_t step_count;
    bool has_age;
} Draft;

/* What audits may spend at first, and the position of the first sweep. */
enum { FIRST_CREDIT = 1 << 21, FIRST_SWEEP = 1 << 16 };
/* With more than this the run is still short, and can afford an audit at every event. */
enum { AMPLE_CREDIT = FIRST_CREDIT / 2 };

typedef enum { CALL_LEVEL, LINE_LEVEL, OP_LEVEL } Level;

/* A recording that keeps its end. */
typedef struct {
    /* Zero if it does not. */
    int64_t size;
    int64_t number, skipped;
    /* Where the current one begins, just after its `lost` record. */
    off_t offset;
    int64_t position;
} Segments;

typedef struct {
    PyObject_HEAD
    PyObject *host, *path;
    /* A dict of the threads that are working for the debugger. */
    PyObject *parked;
    Level level;
    unsigned generation;
    bool is_closed, is_waiting;
    /* An event was cut short, so nothing that the trace says can be built on. */
    bool is_lost;
    /* Why nothing more can be written, until the host has been told. Otherwise WRITTEN. */
    int problem;
    /* How many threads are in an event. All but one of them are in `ask`. */
    size_t busy_count;
    /* That of the latest event, or NULL. */
    Thread *thread;
    /* These count the runs of unrecorded code, the changes of thread, and the walks through objects. */
    uint32_t epoch, switches, walks;
    /* What audits may spend. Each event earns a little. */
    long credit;
    int64_t start_time, position, frame_count, next_sweep;
    Sink sink;
    Segments segments;
    /* The record under construction, and the numbers of the dead that the trace has not yet been told of. */
    Text text, dropped;
    Draft draft;
    /* By thread id; and by the address of a frame that has yielded or unwound, its number. */
    Table threads, away;
    /* By a hash of a run of unrecorded frames: one more than its number. */
    Table stacks;
    /* By the address of a C function's definition: its Effect. */
    Table effects;
    /* By a hash of a kind and a name: a label. `named` keeps those names alive. */
    Table labels;
    Vector named, modules;
    Heap heap;
} Recorder;

/* How many forks lie between the first process and this one. A child must never write to its parent's mapping. */
extern unsigned generation;

static inline bool is_over(const Recorder *self)
{
    return self->is_closed || self->generation != generation;
}

/* As `threading.get_ident`. */
static inline uintptr_t thread_ident(void)
{
    return (uintptr_t)pthread_self();
}

#define FOR_EACH_THREAD(self, each)                                      \
    for (size_t index_ = 0; index_ < (self)->threads.capacity; index_++) \
        for (Thread *each = (self)->threads.entries[index_].value; each; each = NULL)

/* The frame object of the running frame, or of one that has one already. It is borrowed. */
static inline PyObject *frame_object(RawFrame raw)
{
    return raw_object(raw) ?: (PyObject *)PyEval_GetFrame();
}

/* `list.sort` takes the items away while it works, and marks that by a capacity of -1. */
static inline bool is_being_sorted(const Shadow *shadow)
{
    enum { LIST_CAPACITY = 4 };
    return shadow->how == LIST && (intptr_t)word_of(shadow->object, LIST_CAPACITY) == -1;
}

/* turns.c */

/* Whether this thread is working for the debugger. */
bool is_debuggers_turn(Recorder *self);
/* Begins an event, or the host's work. NULL, with no exception, if the thread is to be left alone. A segment begins only
   at an event, because the host announces a traceback over several turns, and a new segment would part its frames. */
Thread *begin_any_turn(Recorder *self, PyThreadState *state, bool is_event);
/* Ends an event, which has failed if `status` is negative. Gives -1 only for an exception that is the program's. */
int end_any_turn(Recorder *self, Thread *thread, int status);

static inline bool is_segment_full(const Recorder *self)
{
    return self->segments.size && self->sink.records_end - self->segments.offset > self->segments.size;
}

/* The same two, with the usual case inline: the same thread as last time, and nothing out of the way. */
static inline Thread *begin_turn(Recorder *self, PyThreadState *state)
{
    Thread *thread = self->thread;
    if (UNLIKELY(!thread || thread->ident != thread_ident() || thread->is_busy || self->is_lost || is_segment_full(self)))
        return begin_any_turn(self, state, true);
    thread->state = state;
    thread->is_busy = true;
    thread->is_disturbed = false;
    self->busy_count++;
    return thread;
}

static inline int end_turn(Recorder *self, Thread *thread, int status)
{
    if (UNLIKELY(status < 0 || self->problem != WRITTEN || thread->error || self->is_closed))
        return end_any_turn(self, thread, status);
    thread->is_busy = false;
    self->busy_count--;
    return 0;
}
/* Calls a method of the host's with up to two arguments. It can fail with no exception set. */
PyObject *ask(Recorder *self, Thread *thread, const char *method, PyObject *first, PyObject *second);
/* Lets go of all that is known of the program. No other thread may be in an event. */
void forget_everything(Recorder *self);
/* The same for a recorder that has been closed, which also leaves the interpreter as it was. */
void let_go(Recorder *self);

/* records.c */

/* A failure is noted in `self->problem`, and dealt with at the end of an event. */
void write_record(Recorder *self, const char *data, size_t size);
/* Writes the draft as an `update`, if there is anything in it. */
void write_draft(Recorder *self);
/* Makes the draft this thread's, and gives it. */
static inline Draft *claim_draft(Recorder *self, Thread *thread)
{
    if (UNLIKELY(self->draft.author != thread->author)) {
        write_draft(self);
        self->draft.author = thread->author;
    }
    return &self->draft;
}
void clear_draft(Draft *draft);
/* Takes over the references in the step. */
void add_step(Recorder *self, Thread *thread, Step step);
/* Begins a record of this event in `self->text`, after claiming the draft. There is room for LONGEST_HEAD bytes. */
enum { LONGEST_HEAD = 256 };
#define BEGIN(self, thread, event, frame) \
    (claim_draft(self, thread), emit_frame(EMIT((self)->text.data, "{\"event\":\"" event "\",\"frame\":"), frame))
#define EMIT_FIELD(out, name, number) emit_number(EMIT(out, ",\"" name "\":"), number)
static inline char *emit_frame(char *out, const Frame *frame)
{
    memcpy(out, frame->digits, sizeof frame->digits);
    return out + frame->digit_count;
}
static inline void end_head(Recorder *self, char *out)
{
    self->text.length = out - self->text.data;
}
/* Ends the record with the frame's unwritten variables and the draft, and writes it. */
int finish_record(Recorder *self, Frame *frame, bool is_call);
/* Writes the frame's unwritten variables and the draft, if there is anything in them. */
int write_update(Recorder *self, Thread *thread, Frame *frame);
void put_item(Text *text, Recorder *self, Item item, bool is_secret);
/* For a change that was not seen to happen. */
void put_age(Text *text, Recorder *self, int64_t compared_at);
/* Writes a `forget` record, if enough objects have died. */
void tell_of_the_dead(Recorder *self);

/* kinds.c */

typedef struct {
    Py_ssize_t length;
    /* Keys and values in turn, for pairs. They are borrowed, and good only until Python next runs. */
    PyObject **values;
    size_t count;
    How how;
    bool has_pairs;
    uint64_t witness;
    /* References: the label, which is NULL if the object was not read, and what Python gave, if it was asked. */
    PyObject *label, *source;
    PyObject *space[MOST_VALUES];
} Reading;

Kind *learn_kind(Recorder *self, Thread *thread, PyObject *value);
static inline Kind *kind_of(Recorder *self, Thread *thread, PyObject *value)
{
    Kind *kind = *cached_kind(&self->heap, Py_TYPE(value));
    return LIKELY(kind && kind->type == Py_TYPE(value)) ? kind : learn_kind(self, thread, value);
}
void kind_free(Kind *kind);
/* The label and the items. `shadow` is NULL for an object that has not been described. */
int read_object(Recorder *self, Thread *thread, Reading *reading, const Visit *visit, const Shadow *shadow);
/* False too if only `read_object` can tell. Runs no Python. */
bool is_unchanged(Recorder *self, const Shadow *shadow);
void forget_labels(Recorder *self);

/* objects.c */

/* Gives what stands for the value, and plans a visit if one is due. The item's address is NULL on failure. */
Item track(Recorder *self, Thread *thread, PyObject *value, Reason reason, bool is_secret);
int plan_visit(Thread *thread, Shadow *shadow, Reason reason, int ip);
/* Plans the visits that an object needs before an instruction changes it. */
int prepare_target(Recorder *self, Thread *thread, Shadow *shadow);
/* Writes a change to one item of a large list or dict. False if it is not such a change. */
bool note_one_item(Recorder *self, Thread *thread, Shadow *shadow, const Pending *pending);
int make_visits(Recorder *self, Thread *thread);
static inline int visit_planned(Recorder *self, Thread *thread)
{
    return thread->visit_count ? make_visits(self, thread) : 0;
}
/* Deals with the shadows of the objects that have died. */
void collect_dead(Recorder *self, Thread *thread);

/* scopes.c */

/* `*code` is NULL for a frame that is not recorded. A frame that has ended no longer points to its `object`, so that is
   given. It may be NULL for the running frame. */
int find_code(Recorder *self, Thread *thread, RawFrame raw, PyObject *object, Code **code);
static inline Code *known_code(Recorder *self, PyObject *object)
{
    Shadow *shadow = find_shadow(&self->heap, object);
    return shadow && shadow->role == CODE_ROLE ? shadow->attached : NULL;
}
void code_release(Code *code);
void module_release(Module *module);
/* The module whose globals are this dict or this module object's, or NULL. */
Module *module_of(Recorder *self, PyObject *object);
Global *global_named(Module *module, PyObject *name);
/* With AFTER_STORE it is written even if it is the same. */
int compare_global(Recorder *self, Thread *thread, Module *module, Global *global, Reason reason);
int compare_module(Recorder *self, Thread *thread, Module *module, Reason reason, bool finds_new_names);
/* The globals that the code names. */
int compare_globals(Recorder *self, Thread *thread, Code *code, Reason reason);
/* Marks as unwritten each variable that has changed, and each bound one in `stored`. */
int compare_variables(Recorder *self, Thread *thread, Frame *frame, uint64_t stored);

/* stores.c */

int before_instruction(Recorder *self, Thread *thread, Frame *frame, Site *site);
/* Notes the awaited result, if it is at hand at this site. `returned` is NULL unless the frame is returning. */
int take_result(Recorder *self, Thread *thread, Frame *frame, const Site *site, PyObject *returned);
/* Plans the comparison of what the frame's last instruction may have changed. That instruction may still be running. */
int compare_pending(Recorder *self, Thread *thread, Frame *frame);

/* events.c */

typedef enum { ENTER, LINE, OPERATION, RAISE, RETURN, YIELD, UNWIND, RETURN_OR_YIELD_OR_UNWIND } Event;
enum { UNWANTED, WANTED };

/* UNWANTED for a place that need never be reported again, WANTED, or -1. `detail` is the exception or the value. */
int handle_event(Recorder *self, Thread *thread, Event event, RawFrame raw, PyObject *detail);
int adopt_frame(Recorder *self, Thread *thread, PyObject *frame, PyObject *link, int offset);
int drop_frame(Recorder *self, Thread *thread);
void pop_frame(Thread *thread);
/* Compares everything that a reader could show. A thorough sweep also describes what has not been yet. */
int sweep(Recorder *self, Thread *thread, bool is_thorough);

/* callbacks.c */

/* The recorder's attributes `on_enter`, `trace` and so on. */
extern PyGetSetDef callback_attributes[];
extern PyTypeObject *frame_type, *method_wrapper_type;

/* On 3.11: whether this frame's instructions are reported. */
void want_opcodes(RawFrame raw, bool is_wanted);

int callbacks_init(void);
