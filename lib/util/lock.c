/* The library's one lock. */
#include "util/lock.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int contenders;
static atomic_uint handovers; /* times that a contender got the lock */
static atomic_bool holder_in_mpi;

bool lock_try(void)
{
    return pthread_mutex_trylock(&mutex) == 0;
}

void lock_release(void)
{
    pthread_mutex_unlock(&mutex);
}

static void stop_contending(void)
{
    atomic_fetch_add(&handovers, 1);
    atomic_fetch_sub(&contenders, 1);
}

void lock_acquire(void)
{
    if (lock_try())
        return;
    atomic_fetch_add(&contenders, 1);
    pthread_mutex_lock(&mutex);
    stop_contending();
}

bool lock_is_wanted(void)
{
    return atomic_load_explicit(&contenders, memory_order_relaxed) > 0;
}

/* A mutex is not fair: the thread that lets go would take it back before the sleeper woke. */
void lock_hand_over(void)
{
    const unsigned before = atomic_load(&handovers);
    lock_release();
    while (lock_is_wanted() && atomic_load(&handovers) == before)
        sched_yield();
    lock_acquire();
}

bool lock_acquire_inside_mpi(void)
{
    if (lock_try())
        return true;
    atomic_fetch_add(&contenders, 1);
    bool acquired;
    while (!(acquired = lock_try()) && !atomic_load(&holder_in_mpi))
        sched_yield();
    stop_contending();
    return acquired;
}

void lock_enter_mpi(void)
{
    atomic_store_explicit(&holder_in_mpi, true, memory_order_release);
}

void lock_leave_mpi(void)
{
    atomic_store_explicit(&holder_in_mpi, false, memory_order_release);
}
