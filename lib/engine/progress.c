/* Progress: entering the engine, waiting in it, and work put off until later. */
#include "engine/progress.h"

#include "host/host.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/error.h"
#include "util/lock.h"

enum {
    HOST_PROGRESS_INTERVAL = 20 * MICROSECOND, /* between turns for the host MPI */
    ABSENCE_MAX = 100 * MICROSECOND /* of a waiting thread from the lock, while others use it */
};

bool engine_may_call_mpi;
int64_t engine_active_count;
_Atomic int64_t engine_caller_count;

static struct list any_thread_work = LIST_INITIALIZER(any_thread_work);
static struct list caller_work = LIST_INITIALIZER(caller_work);
static bool left_active; /* if not, the helper changes no user's array */
static unsigned entries;

void work_init(struct pending_work *work, bool (*run)(struct pending_work *work))
{
    list_init(&work->link);
    work->queue = NULL;
    work->run = run;
}

static void work_move(struct pending_work *work, struct list *queue)
{
    if (work->queue == queue)
        return;
    list_remove(&work->link);
    if (queue)
        list_append(queue, &work->link);
    work->queue = queue;
}

void work_schedule(struct pending_work *work)
{
    work_move(work, &any_thread_work);
}

void work_schedule_for_caller(struct pending_work *work)
{
    work_move(work, &caller_work);
}

void work_cancel(struct pending_work *work)
{
    work_move(work, NULL);
}

bool work_is_pending(void)
{
    return !list_is_empty(&any_thread_work);
}

/* Runs each once. One may schedule or cancel any other, so the round ends at a marker. */
static bool work_run(struct list *queue)
{
    static struct list end;
    bool moved = false;
    list_append(queue, &end);
    while (queue->next != &end) {
        struct pending_work *work = container_of(queue->next, struct pending_work, link);
        list_remove(&work->link);
        list_append(queue, &work->link);
        moved |= work->run(work);
    }
    list_remove(&end);
    return moved;
}

/* A busy inbox comes first, but not for ever. */
OUT_OF_LINE static bool pump(bool is_busy)
{
    static unsigned passes;
    const bool is_users_call = engine_may_call_mpi;
    if ((!is_users_call && !mpi_takes_helper) || (is_busy && !mpi_has_queued && ++passes % 8 != 0))
        return false;
    lock_release();
    const bool moved = mpi_pump(!is_users_call);
    lock_acquire();
    engine_may_call_mpi = is_users_call;
    if (is_users_call)
        helper_note_entry();
    return moved;
}

bool engine_progress(void)
{
    bool moved = transports_poll();
    if (!list_is_empty(&any_thread_work))
        moved |= work_run(&any_thread_work);
    if (unlikely(!list_is_empty(&caller_work)) && engine_may_call_mpi)
        moved |= work_run(&caller_work);
    if (unlikely(mpi_is_open))
        moved |= pump(moved);
    return moved;
}

void engine_enter(void)
{
    lock_acquire();
    entries++;
    engine_may_call_mpi = true;
    helper_note_entry();
}

bool engine_must_flush(void)
{
    return mpi_has_queued;
}

bool engine_is_left_alone(void)
{
    return !host.is_threaded && !left_active;
}

void engine_leave(void)
{
    left_active = engine_active_count > 0;
    helper_cover(left_active || work_is_pending() || transports_are_busy());
    lock_release();
    if (unlikely(mpi_has_queued))
        mpi_flush();
}

bool engine_may_spin(void)
{
    return !wait_core_is_shared && !work_is_pending();
}

/* Tests in a tight loop share a turn of the host MPI, which costs more than they do. */
bool engine_host_progress_is_due(void)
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
    if (wait->now - wait->last_host_turn >= HOST_PROGRESS_INTERVAL) {
        host_progress();
        wait->last_host_turn = clock_now();
    }
    if (back - wait->now == ABSENCE_MAX) /* even a yield slows a thread that shares the core */
        nanosleep(&(struct timespec){.tv_nsec = ABSENCE_MAX}, NULL);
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
    /* A wait that is kept busy still owes other threads their turn, and the host too, but seldom:
       they would take over its work, whose data is in this core's cache. */
    const int64_t patience = is_wanted ? HOST_PROGRESS_INTERVAL : MILLISECOND;
    if (unlikely(gives_way || (is_wanted && !moved) ||
                 wait->now - wait->last_host_turn >= patience))
        step_outside(wait);
}

OUT_OF_LINE void engine_serve(struct wait *wait)
{
    engine_enter();
    engine_wait(wait);
    engine_leave();
}
