/* Progress: entering the engine, waiting in it, and work put off until later. */
#include "engine/progress.h"

#include "engine/helper.h"
#include "host/host.h"
#include "host/poke.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"

enum {
    POKE_INTERVAL = 20 * MICROSECOND, /* between turns for the host MPI */
    ABSENCE_MAX = 100 * MICROSECOND   /* of a waiting thread from the lock, while others use it */
};

bool engine_may_call_mpi;
int64_t engine_duties;
_Atomic int64_t engine_caller_duties;

static struct list chores = LIST_INITIALIZER(chores);
static struct list caller_chores = LIST_INITIALIZER(caller_chores);
static bool left_with_duties; /* if not, the helper changes no user's array */
static unsigned entries;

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
    entries++;
    engine_may_call_mpi = true;
    helper_note_entry();
}

bool engine_is_left_alone(void)
{
    return !host.is_threaded && !left_with_duties;
}

void engine_leave(void)
{
    left_with_duties = engine_duties > 0;
    helper_cover(left_with_duties || chores_are_waiting() || transports_are_busy());
    lock_release();
}

bool engine_may_spin(void)
{
    return !wait_core_is_shared && !chores_are_waiting();
}

/* Tests in a tight loop share a poke, which costs more than they do. */
bool engine_poke_is_due(void)
{
    static unsigned tests;
    return ++tests % 8 == 0;
}

/* Lets go of the lock for a moment. While other threads are using the engine they also serve this
   wait, so it stays away for an eighth of the time that it has been idle. */
OUT_OF_LINE static void step_outside(struct wait *wait)
{
    const unsigned entries_before = entries;
    wait->has_company |= lock_is_wanted() && host.is_threaded;
    const int64_t back =
        wait->now + (wait->has_company ? min64(wait->idle_time / 8, ABSENCE_MAX) : 0);
    lock_hand_over();
    if (wait->now - wait->last_host_turn >= POKE_INTERVAL) {
        poke_host();
        wait->last_host_turn = clock_now();
    }
    do
        wait_yield(wait);
    while (wait->now < back);
    lock_acquire();
    wait->has_company = entries != entries_before;
    engine_may_call_mpi = true;
    helper_note_entry();
}

OUT_OF_LINE void engine_wait(struct wait *wait)
{
    const bool moved = engine_progress();
    const bool gives_way = wait_spin(wait, moved);
    const bool is_wanted = lock_is_wanted();
    if (unlikely(is_wanted))
        wait_read_clock(wait, moved);
    if (wait->last_host_turn == 0)
        wait->last_host_turn = wait->now;
    /* A wait that is kept busy by other traffic still owes the host its turn, but seldom. */
    if (unlikely(gives_way || is_wanted || wait->now - wait->last_host_turn >= MILLISECOND))
        step_outside(wait);
}

OUT_OF_LINE void engine_serve(struct wait *wait)
{
    engine_enter();
    engine_wait(wait);
    engine_leave();
}
