/* The library's one lock. It guards the engine, the counters and every change to a user's array,
 * which is what makes overlapping receives and one-sided updates atomic.
 *
 * The only MPI call allowed under it is MPI_Reduce_local, between lock_enter_mpi and
 * lock_leave_mpi. */
#ifndef ACCRUE_UTIL_LOCK_H
#define ACCRUE_UTIL_LOCK_H

#include <stdbool.h>

void lock_acquire(void);
bool lock_try(void);
void lock_release(void);

/* Another thread is waiting for the lock: a holder that loops should let it in. */
bool lock_is_wanted(void);

/* Lets a waiting thread have the lock, then takes it back. */
void lock_hand_over(void);

/* For a callback that runs under MPI's own lock. Fails rather than wait for a holder that may in
   turn be waiting for MPI. */
bool lock_acquire_inside_mpi(void);
void lock_enter_mpi(void);
void lock_leave_mpi(void);

#endif
