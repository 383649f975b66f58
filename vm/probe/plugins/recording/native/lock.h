/* A reentrant lock that relies on the GIL, so that it costs next to nothing while no other thread wants it.
 *
 * Another thread can find it taken only while the owner is in a call to Python.
 */
#pragma once

#include "base.h"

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
