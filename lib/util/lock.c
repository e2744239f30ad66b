/* The library's one lock: what happens when it is contended. */
#include "util/lock.h"

#include "util/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lock the_lock;
atomic_bool wait_core_is_shared;

static atomic_bool holder_in_mpi;

static bool lock_is_held(void)
{
    return atomic_load_explicit(&the_lock.held, memory_order_relaxed);
}

/* Ever less often, so that a busy holder keeps the engine's state in its cache for some calls. */
static bool looks_now(const struct wait *wait)
{
    return (wait->passes & (wait->passes - 1)) == 0 || wait->idle_time >= WAIT_SPIN_TIME ||
           wait_core_is_shared;
}

/* Most holders are about to let go. Releasing has no fence, so it can miss a contender that is just
   going to sleep. Hence the time-out. */
OUT_OF_LINE void lock_wait(void)
{
    const struct timespec patience = {.tv_nsec = 200 * (long)MICROSECOND};
    atomic_fetch_add(&the_lock.contenders, 1);
    for (struct wait wait = {0}; !looks_now(&wait) || lock_is_held() || !lock_try();) {
        if (!wait_spin(&wait, false))
            continue;
        atomic_fetch_add(&the_lock.sleepers, 1);
        syscall(SYS_futex, &the_lock.held, FUTEX_WAIT_PRIVATE, 1, &patience, NULL, 0);
        atomic_fetch_sub(&the_lock.sleepers, 1);
    }
    atomic_fetch_sub(&the_lock.contenders, 1);
}

OUT_OF_LINE void lock_wake(void)
{
    syscall(SYS_futex, &the_lock.held, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* The lock is not fair: the thread that lets go would take it back before the sleeper woke. */
void lock_hand_over(void)
{
    lock_release();
    while (lock_is_wanted() && !lock_is_held())
        sched_yield();
}

bool lock_acquire_inside_mpi(void)
{
    if (lock_try())
        return true;
    atomic_fetch_add(&the_lock.contenders, 1);
    bool acquired;
    for (struct wait wait = {0}; !(acquired = lock_try()) && !holder_in_mpi;)
        wait_pause(&wait, false);
    atomic_fetch_sub(&the_lock.contenders, 1);
    return acquired;
}

void lock_note_mpi(bool inside)
{
    atomic_store_explicit(&holder_in_mpi, inside, memory_order_release);
}
