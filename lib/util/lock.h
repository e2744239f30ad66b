/* The library's one lock. It guards the engine, the counters and every change to a user's array,
 * which is what makes overlapping receives and one-sided updates atomic.
 *
 * The only MPI call allowed under it is MPI_Reduce_local, which lock_note_mpi brackets. The order
 * of all locks is in docs/architecture.md. */
#ifndef ACCRUE_UTIL_LOCK_H
#define ACCRUE_UTIL_LOCK_H

#include "util/base.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Not a pthread mutex: that costs a tenth of a short exchange, and cannot say that it is wanted. */
extern struct lock {
    atomic_int held, contenders, sleepers;
} the_lock;

void lock_wait(void);
void lock_wake(void);

/* Another thread is waiting for the lock: a holder that loops should let it in. */
static inline bool lock_is_wanted(void)
{
    return atomic_load_explicit(&the_lock.contenders, memory_order_relaxed) > 0;
}

static inline bool lock_try(void)
{
    return !atomic_exchange_explicit(&the_lock.held, 1, memory_order_acquire);
}

static inline void lock_acquire(void)
{
    if (unlikely(!lock_try()))
        lock_wait();
}

static inline void lock_release(void)
{
    atomic_store_explicit(&the_lock.held, 0, memory_order_release);
    if (unlikely(atomic_load_explicit(&the_lock.sleepers, memory_order_relaxed) > 0))
        lock_wake();
}

/* Releases it, and returns once any thread that was waiting has had it. */
void lock_hand_over(void);

/* For a callback that runs under MPI's own lock. Fails rather than wait for a holder that may in
   turn be waiting for MPI. */
bool lock_acquire_inside_mpi(void);
void lock_note_mpi(bool inside);

#endif
