/* The calls that complete updates: flushes, the fence and notifications. */
#include "host/host.h"
#include "rma/link.h"

#include <accrue.h>

/* After this long, a wait that has no one peer looks whether any has failed. */
enum { SUSPICION_TIME = 10 * MILLISECOND };

/* The rank that a program polls for may first need this one's MPI to make progress. */
enum { POLLS_A_TURN = 64 };

/* The count and the flag change only once the request is out, so that a flush on another thread
   never relies on one that is still waiting for room. */
static int link_ask(struct link *link, bool only_fetches)
{
    if (link->fetching > 0)
        TRY(link_signal(link, (struct signal){0}));
    if (!link->is_dirty || only_fetches)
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

/* Links are only ever added, at the front, so the walks survive their waits. */
static int links_flush(const struct window *window, int target, bool only_fetches)
{
    struct link *first = target == ALL_TARGETS ? window->last_link : window->links[target];
    const struct link *end = target == ALL_TARGETS || !first ? NULL : first->previous;
    for (struct link *link = first; link != end; link = link->previous)
        TRY(link_ask(link, only_fetches));
    for (const struct link *link = first; link != end; link = link->previous) {
        const int64_t requested = link->requested - link->fetching;
        TRY(link_await(link, &link->answered, only_fetches ? 0 : link->asked));
        TRY(link_await(link, &link->received, requested));
    }
    return MPI_SUCCESS;
}

OUT_OF_LINE static int window_flush_links(const struct window *window, int target,
                                          bool only_fetches)
{
    engine_enter();
    const int code = links_flush(window, target, only_fetches);
    engine_leave();
    return code;
}

OUT_OF_LINE static void window_give_turn(const struct window *window)
{
    if (window->near_count < window->size) {
        engine_enter();
        (void)engine_progress();
        engine_leave();
    }
    host_progress();
    if (wait_core_is_shared)
        wait_yield(&(struct wait){0});
}

void window_poll(struct window *window)
{
    const unsigned polls = atomic_load_explicit(&window->polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&window->polls, polls, memory_order_relaxed);
    if (unlikely(polls % POLLS_A_TURN == 0))
        window_give_turn(window);
}

/* A direct update is done when its call returns. */
int window_flush(struct window *window, int target)
{
    if (target == ALL_TARGETS || target == window->rank || !window->near[target])
        window_note_mode(window); /* which takes as long as a direct update */
    FENCE(memory_order_acq_rel);
    window_poll(window);
    if (target == ALL_TARGETS ? window->near_count == window->size : window->near[target] != NULL)
        return MPI_SUCCESS;
    return window_flush_links(window, target, false);
}

int window_flush_fetches(struct window *window, int target)
{
    window_poll(window);
    if (atomic_load_explicit(&window->fetch_count, memory_order_acquire) == 0)
        return MPI_SUCCESS;
    return window_flush_links(window, target, true);
}

int window_add_word(struct window *window, int target, int word, uint64_t addend, uint64_t *old,
                    bool waits)
{
    const struct part *part = target == window->rank ? &window->part : window->near[target];
    if (part) {
        const uint64_t before = atomic_fetch_add(&part->control->words[word], addend);
        if (old)
            *old = before;
        return MPI_SUCCESS;
    }
    struct view origin = {.base = (char *)&addend, .count = 1};
    TRY(layout_get(MPI_UINT64_T, "a word", &origin.layout));
    const struct view result = {(char *)old, origin.layout, 1, NULL, NULL};
    struct link *link = NULL;
    engine_enter();
    int code = link_get(window, target, &link);
    if (code == MPI_SUCCESS)
        code = link_send(link, (struct update){&origin, old ? &result : NULL, .offset = word,
                                               .bytes = sizeof addend, .grain = sizeof addend,
                                               .code = kernel_code(VALUE_U64, OP_SUM),
                                               .counter = NO_COUNTER, .form = RECORD_WORD});
    if (code == MPI_SUCCESS && !waits)
        code = link_signal(link, (struct signal){0});
    engine_leave();
    return code;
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
    /* It had its last fence on the way into MPI_Finalize, unless that runs the program's clean-up.
     */
    if (window_is_carried(window) && !(window->epochs ? mpi_is_open : mpi_takes_helper))
        return MPI_SUCCESS;
    window_note_mode(window);
    engine_enter();
    int code = links_flush(window, ALL_TARGETS, false);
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
    return target == MPI_PROC_NULL ? MPI_SUCCESS : window_flush(window, target);
}

static int win_flush_all(MPI_Win win)
{
    struct window *window = NULL;
    TRY(window_find(win, &window));
    return window_flush(window, ALL_TARGETS);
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

static int window_pause_locked(const struct window *window, struct wait *wait)
{
    if (unlikely(wait->idle_time > SUSPICION_TIME))
        TRY(window_check_peers(window));
    engine_wait(wait);
    return MPI_SUCCESS;
}

int window_pause(struct window *window, struct wait *wait)
{
    engine_enter();
    const int code = window_pause_locked(window, wait);
    engine_leave();
    return code;
}

/* Under the lock, as only this process takes any. */
static bool counter_take(struct window *window, int counter, MPI_Count count)
{
    _Atomic uint64_t *word = &window->part.control->words[WORD_COUNTERS + counter];
    if (*word < (uint64_t)count)
        return false;
    *word -= (uint64_t)count;
    return true;
}

static int window_await_counter(struct window *window, int counter, MPI_Count count)
{
    struct wait wait = {0};
    while (!counter_take(window, counter, count))
        TRY(window_pause_locked(window, &wait));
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
    window_note_mode(window);
    engine_enter();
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
    window_note_mode(window);
    engine_enter();
    for (int pass = 0; !(*flag = counter_take(window, counter, count)) && pass < SERVING_PASSES;
         pass++)
        if (!engine_progress())
            break;
    engine_leave();
    if (!*flag)
        host_progress();
    return MPI_SUCCESS;
}

FLATTEN int Accrue_Win_flush(int target, MPI_Win win)
{
    const int code = win_flush(target, win);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, __func__, code);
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
