/* The calls that complete updates: flushes, the fence and notifications. */
#include "host/host.h"
#include "rma/origin.h"

#include <accrue.h>

/* After this long, a wait that has no one peer looks whether any has failed. */
enum { SUSPICION_TIME = 10 * MILLISECOND };

/* The count and the flag change only once the request is out, so that a flush on another thread
   never relies on one that is still waiting for room. */
static int link_ask(struct link *link)
{
    if (!link->is_dirty)
        return MPI_SUCCESS;
    TRY(link_signal(link, (struct signal){.flags = FLAG_FLUSH}));
    link->asked++;
    link->is_dirty = false;
    return MPI_SUCCESS;
}

static int link_await(const struct link *link, const int64_t *count, int64_t goal)
{
    struct wait wait = {0};
    while (*count < goal)
        TRY(link_wait(link, &wait));
    return MPI_SUCCESS;
}

static int link_flush(struct link *link)
{
    TRY(link_ask(link));
    return link_await(link, &link->answered, link->asked);
}

/* Links are only ever added, at the front, so the walks survive their waits. */
static int window_flush_all(const struct window *window)
{
    for (struct link *link = window->last_link; link; link = link->previous)
        TRY(link_ask(link));
    for (const struct link *link = window->last_link; link; link = link->previous)
        TRY(link_await(link, &link->answered, link->asked));
    return MPI_SUCCESS;
}

/* A dissemination barrier, on the window's own channel so that threads may fence different windows
   at once. Each round has one sender, whose packets come in order, so counting them is enough. */
static int window_barrier(struct window *window)
{
    const int64_t fence = ++window->fences, size = window->size;
    for (int round = 0; (int64_t)1 << round < size; round++) {
        const int64_t distance = (int64_t)1 << round;
        struct link *to = NULL, *from = NULL;
        TRY(link_get(window, (int)((window->rank + distance) % size), &to));
        TRY(link_get(window, (int)((window->rank - distance + size) % size), &from));
        TRY(link_signal(to, (struct signal){.flags = FLAG_FENCE, .tag = round}));
        TRY(link_await(from, &window->fence_arrivals[round], fence));
    }
    return MPI_SUCCESS;
}

int window_fence(struct window *window)
{
    if (window_is_carried(window) && !mpi_takes_helper) /* it had its last fence before that */
        return MPI_SUCCESS;
    window_enter(window);
    int code = window_flush_all(window);
    if (code == MPI_SUCCESS)
        code = window_barrier(window);
    engine_leave();
    return code;
}

static int win_flush(int target, MPI_Win win)
{
    struct window *window = NULL;
    TRY(window_find(win, &window));
    TRY(window_check_target(window, target));
    if (target == MPI_PROC_NULL)
        return MPI_SUCCESS;
    window_enter(window);
    const int code = window->links[target] ? link_flush(window->links[target]) : MPI_SUCCESS;
    engine_leave();
    return code;
}

int window_flush(struct window *window)
{
    window_enter(window);
    const int code = window_flush_all(window);
    engine_leave();
    return code;
}

static int win_flush_all(MPI_Win win)
{
    struct window *window = NULL;
    TRY(window_find(win, &window));
    return window_flush(window);
}

static int win_fence(MPI_Win win)
{
    struct window *window = NULL;
    TRY(window_find(win, &window));
    return window_fence(window);
}

static int window_check_peers(const struct window *window)
{
    for (const struct link *link = window->last_link; link; link = link->previous)
        if (link->peer->failure)
            return peer_error(link->peer, link->rank);
    return MPI_SUCCESS;
}

static bool window_take(struct window *window, int counter, MPI_Count count)
{
    if (window->counters[counter] < count)
        return false;
    window->counters[counter] -= count;
    return true;
}

static int window_await_counter(struct window *window, int counter, MPI_Count count)
{
    struct wait wait = {0};
    while (!window_take(window, counter, count)) {
        if (unlikely(wait.idle_time > SUSPICION_TIME))
            TRY(window_check_peers(window));
        engine_wait(&wait);
    }
    return MPI_SUCCESS;
}

static int win_find_counter(int counter, MPI_Count count, MPI_Win win, struct window **window)
{
    TRY(window_find(win, window));
    TRY(window_check_counter(counter));
    if (count < 0)
        return error_set(MPI_ERR_COUNT, "count is %lld, which is negative", (long long)count);
    return MPI_SUCCESS;
}

static int win_wait_notify(int counter, MPI_Count count, MPI_Win win)
{
    struct window *window = NULL;
    TRY(win_find_counter(counter, count, win, &window));
    window_enter(window);
    const int code = window_await_counter(window, counter, count);
    engine_leave();
    return code;
}

static int win_test_notify(int counter, MPI_Count count, MPI_Win win, int *flag)
{
    struct window *window = NULL;
    TRY(win_find_counter(counter, count, win, &window));
    if (!flag)
        return error_set(MPI_ERR_ARG, "flag is NULL");
    window_enter(window);
    for (int pass = 0; window->counters[counter] < count && pass < SERVING_PASSES; pass++)
        if (!engine_progress())
            break;
    *flag = window_take(window, counter, count);
    engine_leave();
    if (!*flag)
        host_progress();
    return MPI_SUCCESS;
}

int Accrue_Win_flush(int target, MPI_Win win)
{
    return error_raise_win(win, __func__, win_flush(target, win));
}

int Accrue_Win_flush_all(MPI_Win win)
{
    return error_raise_win(win, __func__, win_flush_all(win));
}

int Accrue_Win_fence(MPI_Win win)
{
    return error_raise_win(win, __func__, win_fence(win));
}

int Accrue_Win_wait_notify(int counter, MPI_Count count, MPI_Win win)
{
    return error_raise_win(win, __func__, win_wait_notify(counter, count, win));
}

int Accrue_Win_test_notify(int counter, MPI_Count count, MPI_Win win, int *flag)
{
    return error_raise_win(win, __func__, win_test_notify(counter, count, win, flag));
}
