/* The recorder's state, and what its parts offer each other. */
#pragma once

#include "scopes.h"
#include "sink.h"

#include <pthread.h>
#include <time.h>

typedef struct {
    uintptr_t owner;
    /* The waiter whose turn is next. Without it, a thread that is seldom outside the lock would starve the others. */
    uintptr_t heir;
    size_t depth;
} Lock;

/* As `threading.get_ident`. */
static inline uintptr_t thread_ident(void)
{
    return (uintptr_t)pthread_self();
}

static inline void lock_take(Lock *lock, uintptr_t thread)
{
    static const struct timespec NAP = {.tv_nsec = 50000};
    while (UNLIKELY(lock->owner ? lock->owner != thread : lock->heir && lock->heir != thread)) {
        if (!lock->heir)
            lock->heir = thread;
        PyThreadState *state = PyEval_SaveThread();
        nanosleep(&NAP, NULL);
        PyEval_RestoreThread(state);
    }
    if (lock->heir == thread)
        lock->heir = 0;
    lock->owner = thread;
    lock->depth++;
}

static inline void lock_release(Lock *lock)
{
    if (!--lock->depth)
        lock->owner = 0;
}

typedef struct {
    uintptr_t ident;
    /* Of Frame, outermost first. */
    Vector stack;
    /* The position of its last event. */
    int64_t place;
} Thread;

typedef struct {
    PyObject_HEAD
    PyObject *host, *path;
    /* A dict of the threads that are working for the debugger. */
    PyObject *parked;
    Sink sink;
    Lock lock;
    Heap heap;
    /* The record under construction, and its list of unbound variables. */
    Text text, unset;
    bool has_lines, is_closed;
    /* An event or exclusive work is under way. The lock's owner is the thread that does it. */
    bool is_busy;
    /* An event was cut short, so nothing that the trace says can be built on. */
    bool is_lost;
    unsigned generation;
    int64_t epoch, position, frame_count;
    /* By the address of a code object: its Code, or the object itself if it is never recorded. */
    Table codes, ignored;
    /* By address: the numbers of frames that have yielded or unwound, and may be seen again. */
    Table away;
    Table threads;
    /* That of the last event, or NULL. */
    Thread *thread;
    /* The threads whose stacks are not empty, and the modules, each in the order of their arrival. */
    Vector active, modules;
} Recorder;

typedef enum { ENTER, LINE, RAISE, RETURN, YIELD, UNWIND, RETURN_OR_YIELD_OR_UNWIND } Event;

/* How many forks lie between the first process and this one. A child must never write to its parent's mapping. */
extern unsigned generation;

static inline bool is_inherited(const Recorder *self)
{
    return self->generation != generation;
}

/* Room for the fields of any record that have a bounded length. `self->text` always has this much. */
enum { LONGEST_HEAD = 256 };

static inline char *emit_frame(char *out, const Frame *frame)
{
    memcpy(out, frame->digits, sizeof frame->digits);
    return out + frame->digit_count;
}

/* Begins a record of this event in `self->text`, and gives the cursor. `end_head` takes it back. */
#define BEGIN(self, event, frame) emit_frame(EMIT((self)->text.data, "{\"event\":\"" event "\",\"frame\":"), frame)
#define EMIT_FIELD(out, name, number) emit_number(EMIT(out, ",\"" name "\":"), number)

static inline void end_head(Recorder *self, char *out)
{
    self->text.length = out - self->text.data;
}

/* records.c */

int write_record(Recorder *self, const char *data, size_t size);
/* Closes the record in `self->text`, and writes it. */
int write_text(Recorder *self);
/* Ends the record in `self->text` with what has changed in the frame, and writes it. `value` may be NULL. */
int finish_record(Recorder *self, Thread *thread, Frame *frame, bool is_call, PyObject *value);
/* Writes what has changed in a frame that is not at an event of its own, if anything has. */
int write_update(Recorder *self, Frame *frame);
/* Compares everything that a reader could show, and forgets the rest. */
int sweep(Recorder *self);

/* events.c */

/* `detail` is the exception or the value, and `line` is for LINE. */
int handle_event(Recorder *self, Event event, PyObject *frame, PyObject *detail, long line);
int adopt_frame(Recorder *self, PyObject *frame, PyObject *link, int offset);
int drop_frame(Recorder *self);
/* Starts afresh if an event was lost. */
int recover(Recorder *self);
/* Lets go of all that is known of the program. */
void forget(Recorder *self);

/* callbacks.c */

/* The recorder's attributes `on_enter`, `trace` and so on. */
extern PyGetSetDef callback_attributes[];

int callbacks_init(void);

/* module.c */

extern PyTypeObject *frame_type;

/* Releases the lock. The last to leave a closed recorder lets go of everything that it holds. */
void leave_recorder(Recorder *self);
