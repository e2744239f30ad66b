/* Progress: entering the engine, waiting in it, and work put off until later. */
#include "engine/progress.h"

#include "engine/helper.h"
#include "host/poke.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"

#include <sched.h>

enum {
    PASSES_PER_CLOCK = 32,
    SPIN_TIME = 20 * MICROSECOND,      /* before a wait gives way, when it has a core to itself */
    POKE_INTERVAL = 20 * MICROSECOND,  /* between turns for the host MPI */
    SHARED_CORE_SIGN = 3 * MICROSECOND /* a yield that takes this long ran somebody else */
};

bool engine_may_call_mpi;
int64_t engine_duties;
bool engine_left_with_duties;
_Atomic int64_t engine_caller_duties;

static struct list chores = LIST_INITIALIZER(chores);
static struct list caller_chores = LIST_INITIALIZER(caller_chores);
static bool core_is_shared;

void chore_init(struct chore *chore, bool (*run)(struct chore *chore))
{
    list_init(&chore->link);
    chore->queue = NULL;
    chore->run = run;
}

static void chore_move(struct chore *chore, struct list *queue)
{
    if (chore->queue == queue)
        return;
    list_remove(&chore->link);
    if (queue)
        list_append(queue, &chore->link);
    chore->queue = queue;
}

void chore_schedule(struct chore *chore)
{
    chore_move(chore, &chores);
}

void chore_schedule_for_caller(struct chore *chore)
{
    chore_move(chore, &caller_chores);
}

void chore_cancel(struct chore *chore)
{
    chore_move(chore, NULL);
}

bool chores_are_waiting(void)
{
    return !list_is_empty(&chores);
}

/* Runs each once. A chore may schedule or cancel any other, so the round ends at a marker. */
static bool chores_run(struct list *queue)
{
    static struct list end;
    bool moved = false;
    list_append(queue, &end);
    while (queue->next != &end) {
        struct chore *chore = container_of(queue->next, struct chore, link);
        list_remove(&chore->link);
        list_append(queue, &chore->link);
        moved |= chore->run(chore);
    }
    list_remove(&end);
    return moved;
}

bool engine_progress(void)
{
    bool moved = transports_poll();
    if (!list_is_empty(&chores))
        moved |= chores_run(&chores);
    if (unlikely(!list_is_empty(&caller_chores)) && engine_may_call_mpi)
        moved |= chores_run(&caller_chores);
    return moved;
}

void engine_enter(void)
{
    lock_acquire();
    engine_may_call_mpi = true;
    helper_note_entry();
}

void engine_leave(void)
{
    engine_left_with_duties = engine_duties > 0;
    helper_cover(engine_left_with_duties || chores_are_waiting() || transports_are_busy());
    lock_release();
}

bool engine_may_spin(void)
{
    return !core_is_shared && !chores_are_waiting();
}

/* Tests in a tight loop share a poke, which costs more than they do. */
bool engine_poke_is_due(void)
{
    static unsigned tests;
    return ++tests % 8 == 0;
}

/* Without the lock, so that other threads get their turn too. */
OUT_OF_LINE static void give_way(struct wait *wait, int64_t now)
{
    const bool poke = now - wait->last_poke >= POKE_INTERVAL;
    lock_release();
    if (poke) {
        poke_host();
        wait->last_poke = now = clock_now();
    }
    sched_yield();
    const bool shared = clock_now() - now >= SHARED_CORE_SIGN;
    lock_acquire();
    core_is_shared = shared;
}

OUT_OF_LINE void engine_wait(struct wait *wait)
{
    const bool moved = engine_progress();
    if (moved)
        wait->idle_since = wait->idle_time = 0;
    if (likely(++wait->passes % PASSES_PER_CLOCK != 0 && (moved || !core_is_shared))) {
        if (!moved)
            spin_pause();
        return;
    }
    const int64_t now = clock_now();
    if (wait->last_poke == 0)
        wait->last_poke = now;
    if (!moved && wait->idle_since == 0)
        wait->idle_since = now;
    wait->idle_time = moved ? 0 : now - wait->idle_since;
    /* A wait that is kept busy by other traffic still owes the host its turn, but seldom. */
    if ((!moved && (core_is_shared || wait->idle_time >= SPIN_TIME)) ||
        now - wait->last_poke >= MILLISECOND)
        give_way(wait, now);
    if (lock_is_wanted())
        lock_hand_over();
    engine_may_call_mpi = true;
    helper_note_entry();
}

OUT_OF_LINE void engine_serve(struct wait *wait)
{
    engine_enter();
    engine_wait(wait);
    engine_leave();
}

int engine_wait_mpi(MPI_Request *request, MPI_Status *status)
{
    struct wait wait = {0};
    for (;;) {
        int done;
        TRY_MPI(MPI_Test(request, &done, status));
        if (done)
            return MPI_SUCCESS;
        engine_serve(&wait);
    }
}
