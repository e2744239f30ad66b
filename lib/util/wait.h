/* The pace of every wait: spin for a moment, then give the core to whoever else wants it.
 *
 *     for (struct wait wait = {0}; !done;)
 *         wait_pause(&wait, poll());
 */
#ifndef ACCRUE_UTIL_WAIT_H
#define ACCRUE_UTIL_WAIT_H

#include "util/base.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    WAIT_PASSES_PER_CLOCK = 32,
    WAIT_SPIN_TIME = 20 * MICROSECOND,      /* before it yields, when it has a core to itself */
    WAIT_SHARED_CORE_SIGN = 3 * MICROSECOND /* a yield that takes this long ran somebody else */
};

struct wait {
    unsigned passes;
    int64_t now;        /* as of the last look at the clock; 0 before the first */
    int64_t idle_since; /* 0 until it has been idle for a while */
    int64_t idle_time;  /* nanoseconds since anything moved, roughly */

    int64_t last_host_turn; /* these two are the engine's */
    bool has_company;
};

extern atomic_bool wait_core_is_shared;

static inline void wait_read_clock(struct wait *wait, bool moved)
{
    wait->now = clock_now();
    if (!moved && wait->idle_since == 0)
        wait->idle_since = wait->now;
    wait->idle_time = moved ? 0 : wait->now - wait->idle_since;
}

/* After a poll, which `moved` something or not. True if it is time to yield. */
static inline bool wait_spin(struct wait *wait, bool moved)
{
    const bool is_shared = atomic_load_explicit(&wait_core_is_shared, memory_order_relaxed);
    if (moved)
        wait->idle_since = wait->idle_time = 0;
    if (likely(++wait->passes % WAIT_PASSES_PER_CLOCK != 0 && (moved || !is_shared))) {
        if (!moved)
            spin_pause();
        return false;
    }
    wait_read_clock(wait, moved);
    return !moved && (is_shared || wait->idle_time >= WAIT_SPIN_TIME);
}

/* Without the lock. */
static inline void wait_yield(struct wait *wait)
{
    const int64_t before = clock_now();
    sched_yield();
    wait->now = clock_now();
    const bool is_shared = wait->now - before >= WAIT_SHARED_CORE_SIGN;
    if (is_shared != wait_core_is_shared)
        wait_core_is_shared = is_shared;
}

static inline void wait_pause(struct wait *wait, bool moved)
{
    if (wait_spin(wait, moved))
        wait_yield(wait);
}

#endif
