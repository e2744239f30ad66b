/* MPI's three ways to synchronise, made of flushes and the words of control blocks. */
#include "rma/epochs.h"

#include "host/host.h"

#include <stdlib.h>

enum { BY_START = 1, BY_LOCK = 2, HOLDS_SHARED = 4, HOLDS_EXCLUSIVE = 8 };

struct epochs *epochs_create(const struct window *window, int flavor)
{
    struct epochs *epochs = calloc(1, sizeof *epochs + (size_t)window->size);
    if (!epochs || MPI_Win_get_group(window->win, &epochs->group) != MPI_SUCCESS) {
        free(epochs);
        return NULL;
    }
    epochs->flavor = flavor;
    epochs->started_count = epochs->posted_count = -1;
    pthread_mutex_init(&epochs->mutex, NULL);
    return epochs;
}

void epochs_free(struct epochs *epochs)
{
    if (!epochs)
        return;
    if (host_is_running())
        MPI_Group_free(&epochs->group);
    pthread_mutex_destroy(&epochs->mutex);
    free(epochs->started);
    free(epochs);
}

static int refuse(const char *why)
{
    return error_set(MPI_ERR_RMA_SYNC, "%s", why);
}

/* ---- Locks ----
 *
 * They are granted in order of ticket (Mellor-Crummey and Scott's fair reader-writer lock), which
 * takes only additions, so it works alike on mapped memory and by packets. A word counts exclusive
 * locks in its lower half, and shared ones in its upper, where their overflow is lost. */

static uint64_t lock_weight(int held)
{
    return held & HOLDS_EXCLUSIVE ? 1 : UINT64_C(1) << 32;
}

static bool lock_is_due(int held, uint64_t ticket, uint64_t releases)
{
    return held & HOLDS_EXCLUSIVE ? releases == ticket : (uint32_t)releases == (uint32_t)ticket;
}

static int lock_take(struct window *window, int target, int held)
{
    uint64_t ticket = 0, releases = 0;
    int code = window_add_word(window, target, WORD_TICKETS, lock_weight(held), &ticket, true);
    for (struct wait wait = {0}; code == MPI_SUCCESS; code = window_pause(window, &wait)) {
        TRY(window_add_word(window, target, WORD_RELEASES, 0, &releases, true));
        TRY(window_flush_fetches(window, target));
        if (lock_is_due(held, ticket, releases))
            break;
    }
    return code;
}

/* It follows the epoch's updates, and the caller flushes. */
static int lock_give_back(struct window *window, int target)
{
    const int held =
        atomic_exchange(&window->epochs->targets[target], 0) & (HOLDS_SHARED | HOLDS_EXCLUSIVE);
    return held ? window_add_word(window, target, WORD_RELEASES, lock_weight(held), NULL, true)
                : MPI_SUCCESS;
}

static int epochs_check_no_access(const struct epochs *epochs)
{
    if (epochs->locks_all)
        return refuse("the window is locked already, by MPI_Win_lock_all");
    return epochs->started_count < 0 ? MPI_SUCCESS
                                     : refuse("MPI_Win_start has yet to be completed");
}

static int epochs_check_unlocked(const struct epochs *epochs)
{
    TRY(epochs_check_no_access(epochs));
    return epochs->lock_count == 0 ? MPI_SUCCESS
                                   : refuse("this rank still holds a lock on the window");
}

static int epochs_lock(struct window *window, const struct synchronisation *call)
{
    struct epochs *epochs = window->epochs;
    const int held = call->assertions & MPI_MODE_NOCHECK  ? 0
                     : call->lock_type == MPI_LOCK_SHARED ? HOLDS_SHARED
                                                          : HOLDS_EXCLUSIVE;
    if (call->lock_type != MPI_LOCK_SHARED && call->lock_type != MPI_LOCK_EXCLUSIVE)
        return error_set(MPI_ERR_LOCKTYPE, "lock_type is %d", call->lock_type);
    TRY(epochs_check_no_access(epochs));
    if (epochs->targets[call->target])
        return refuse("this rank has locked that target already");
    if (held)
        TRY(lock_take(window, call->target, held));
    epochs->is_open = false;
    epochs->targets[call->target] = (unsigned char)(BY_LOCK | held);
    epochs->lock_count++;
    return MPI_SUCCESS;
}

static int epochs_unlock(struct window *window, int target)
{
    if (!(window->epochs->targets[target] & BY_LOCK))
        return refuse("this rank has not locked that target");
    window->epochs->lock_count--;
    TRY(lock_give_back(window, target));
    return window_flush(window, target);
}

static int epochs_lock_one_of_all(struct window *window, int target)
{
    struct epochs *epochs = window->epochs;
    pthread_mutex_lock(&epochs->mutex);
    const int code =
        epochs->targets[target] ? MPI_SUCCESS : lock_take(window, target, HOLDS_SHARED);
    if (code == MPI_SUCCESS)
        epochs->targets[target] = HOLDS_SHARED;
    pthread_mutex_unlock(&epochs->mutex);
    return code;
}

/* Only memory that the program can load from is locked now, and the rest when it is first used. */
static int epochs_lock_all(struct window *window, int assertions)
{
    struct epochs *epochs = window->epochs;
    TRY(epochs_check_unlocked(epochs));
    epochs->is_open = assertions & MPI_MODE_NOCHECK;
    epochs->locks_all = true;
    for (int target = 0; !epochs->is_open && target < window->size; target++)
        if (target == window->rank || window->near[target] ||
            epochs->flavor == MPI_WIN_FLAVOR_SHARED)
            TRY(epochs_lock_one_of_all(window, target));
    return MPI_SUCCESS;
}

static int epochs_unlock_all(struct window *window)
{
    struct epochs *epochs = window->epochs;
    if (!epochs->locks_all)
        return refuse("this rank has not called MPI_Win_lock_all");
    TRY(window_flush_fetches(window, ALL_TARGETS)); /* a result may lie in this rank's own part */
    for (int target = 0; !epochs->is_open && target < window->size; target++)
        TRY(lock_give_back(window, target));
    epochs->is_open = epochs->locks_all = false;
    return window_flush(window, ALL_TARGETS);
}

OUT_OF_LINE int epochs_admit_slowly(struct window *window, int target)
{
    TRY(window_check_target(window, target));
    if (target == MPI_PROC_NULL || window->epochs->targets[target])
        return MPI_SUCCESS;
    if (window->epochs->locks_all)
        return epochs_lock_one_of_all(window, target);
    return error_set(MPI_ERR_RMA_SYNC, "no epoch is open to target %d", target);
}

static int epochs_flush(struct window *window, int target, bool is_local)
{
    const struct epochs *epochs = window->epochs;
    if (unlikely(!atomic_load_explicit(&epochs->locks_all, memory_order_relaxed)) &&
        !(target == ALL_TARGETS ? epochs->lock_count > 0 || epochs->null_locks > 0
                                : epochs->targets[target] & BY_LOCK))
        return refuse("a flush needs a lock");
    return is_local ? window_flush_fetches(window, target) : window_flush(window, target);
}

/* ---- Post, start, complete and wait ----
 *
 * A post sets the target's bit at each origin, which the start clears. The target cannot post again
 * before that. A completion follows the origin's updates, so it need not wait for them. */

/* The window's ranks for a group's, for free(). */
static int group_translate(const struct window *window, MPI_Group group, int **ranks, int *count)
{
    if (group == MPI_GROUP_NULL)
        return error_set(MPI_ERR_GROUP, "group is MPI_GROUP_NULL");
    TRY_MPI(MPI_Group_size(group, count));
    int *translated = malloc((2 * (size_t)*count + 1) * sizeof *translated);
    if (!translated)
        return error_no_memory("a group's ranks");
    for (int i = 0; i < *count; i++)
        translated[*count + i] = i;
    int code = *count == 0
                   ? MPI_SUCCESS
                   : CHECK_MPI(MPI_Group_translate_ranks(group, *count, translated + *count,
                                                         window->epochs->group, translated));
    for (int i = 0; i < *count && code == MPI_SUCCESS; i++)
        if (translated[i] == MPI_UNDEFINED)
            code = error_set(MPI_ERR_GROUP, "rank %d of group is not one of the window's", i);
    if (code == MPI_SUCCESS)
        *ranks = translated;
    else
        free(translated);
    return code;
}

static int epochs_post(struct window *window, MPI_Group group, int assertions)
{
    int *origins = NULL, count = 0, code = MPI_SUCCESS;
    if (window->epochs->posted_count >= 0)
        return refuse("the last MPI_Win_post has yet to be waited for");
    TRY(group_translate(window, group, &origins, &count));
    window_note_mode(window);
    for (int i = 0; i < count && code == MPI_SUCCESS && !(assertions & MPI_MODE_NOCHECK); i++)
        code = window_add_word(window, origins[i], WORD_POSTS + window->rank / 64,
                               UINT64_C(1) << window->rank % 64, NULL, false);
    window->epochs->posted_count = count;
    free(origins);
    return code;
}

static int epochs_start(struct window *window, MPI_Group group, int assertions)
{
    struct epochs *epochs = window->epochs;
    int count = 0;
    TRY(epochs_check_unlocked(epochs));
    TRY(group_translate(window, group, &epochs->started, &count));
    epochs->started_count = count;
    epochs->is_open = false;
    for (const int *target = epochs->started; target < epochs->started + count; target++) {
        _Atomic uint64_t *posts = &window->part.control->words[WORD_POSTS + *target / 64];
        const uint64_t bit = assertions & MPI_MODE_NOCHECK ? 0 : UINT64_C(1) << *target % 64;
        for (struct wait wait = {0}; (*posts & bit) != bit;)
            TRY(window_pause(window, &wait));
        *posts -= bit;
        epochs->targets[*target] = BY_START;
    }
    return MPI_SUCCESS;
}

static int epochs_complete(struct window *window)
{
    struct epochs *epochs = window->epochs;
    int code =
        epochs->started_count < 0 ? refuse("this rank has not called MPI_Win_start") : MPI_SUCCESS;
    for (int i = 0; i < epochs->started_count; i++) {
        epochs->targets[epochs->started[i]] = 0;
        if (code == MPI_SUCCESS)
            code = window_add_word(window, epochs->started[i], WORD_COMPLETIONS, 1, NULL, false);
    }
    free(epochs->started);
    epochs->started = NULL;
    epochs->started_count = -1;
    TRY(code);
    return window_flush_fetches(window, ALL_TARGETS);
}

/* With a `flag` it only tests. */
static int epochs_wait(struct window *window, int *flag)
{
    _Atomic uint64_t *completions = &window->part.control->words[WORD_COMPLETIONS];
    const int count = window->epochs->posted_count;
    if (count < 0)
        return refuse("this rank has not called MPI_Win_post");
    for (struct wait wait = {0}; !flag && *completions < (uint64_t)count;)
        TRY(window_pause(window, &wait));
    const bool is_over = *completions >= (uint64_t)count;
    if (flag)
        *flag = is_over;
    if (!is_over) {
        window_poll(window);
        return MPI_SUCCESS;
    }
    *completions -= (uint64_t)count;
    window->epochs->posted_count = -1;
    return MPI_SUCCESS;
}

static int epochs_fence(struct window *window, int assertions)
{
    TRY(epochs_check_unlocked(window->epochs));
    window->epochs->is_open = !(assertions & MPI_MODE_NOSUCCEED);
    return window_fence(window);
}

int epochs_synchronise(struct window *window, const struct synchronisation *call)
{
    if (call->kind <= SYNC_UNLOCK) {
        TRY(window_check_target(window, call->target));
        if (unlikely(call->target == MPI_PROC_NULL)) {
            window->epochs->null_locks += (call->kind == SYNC_LOCK) - (call->kind == SYNC_UNLOCK);
            return MPI_SUCCESS;
        }
    }
    switch (call->kind) {
    case SYNC_FLUSH:
    case SYNC_FLUSH_LOCAL:
        return epochs_flush(window, call->target, call->kind == SYNC_FLUSH_LOCAL);
    case SYNC_FLUSH_ALL:
    case SYNC_FLUSH_LOCAL_ALL:
        return epochs_flush(window, ALL_TARGETS, call->kind == SYNC_FLUSH_LOCAL_ALL);
    case SYNC_LOCK:
        return epochs_lock(window, call);
    case SYNC_UNLOCK:
        return epochs_unlock(window, call->target);
    case SYNC_LOCK_ALL:
        return epochs_lock_all(window, call->assertions);
    case SYNC_UNLOCK_ALL:
        return epochs_unlock_all(window);
    case SYNC_POST:
        return epochs_post(window, call->group, call->assertions);
    case SYNC_START:
        return epochs_start(window, call->group, call->assertions);
    case SYNC_COMPLETE:
        return epochs_complete(window);
    case SYNC_WAIT:
        return epochs_wait(window, NULL);
    case SYNC_TEST:
        return call->flag ? epochs_wait(window, call->flag)
                          : error_set(MPI_ERR_ARG, "flag is NULL");
    case SYNC_FENCE:
        return epochs_fence(window, call->assertions);
    case SYNC_MEMORY:
    default:
        window_poll(window);
        FENCE(memory_order_seq_cst);
        return MPI_SUCCESS;
    }
}
