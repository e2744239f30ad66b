/* The library's one lock: what happens when it is contended. */
#include "util/lock.h"

#include "util/base.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lock the_lock;

static atomic_uint handovers; /* times that a contender got the lock */
static atomic_bool holder_in_mpi;

static void stop_contending(void)
{
    atomic_fetch_add(&handovers, 1);
    atomic_fetch_sub(&the_lock.contenders, 1);
}

/* Releasing has no fence, so it can miss a contender that is just arriving. Hence the time-out. */
OUT_OF_LINE void lock_wait(void)
{
    const struct timespec patience = {.tv_nsec = 200 * (long)MICROSECOND};
    atomic_fetch_add(&the_lock.contenders, 1);
    while (!lock_try())
        syscall(SYS_futex, &the_lock.held, FUTEX_WAIT_PRIVATE, 1, &patience, NULL, 0);
    stop_contending();
}

OUT_OF_LINE void lock_wake(void)
{
    syscall(SYS_futex, &the_lock.held, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* The lock is not fair: the thread that lets go would take it back before the sleeper woke. */
OUT_OF_LINE void lock_hand_over(void)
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
    atomic_fetch_add(&the_lock.contenders, 1);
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
