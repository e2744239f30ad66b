/* Attaches windows, finds them by handle, and lets go of them however they end. */
#include "rma/window.h"

#include "data/kernel.h"
#include "host/collective.h"
#include "host/hook.h"
#include "host/host.h"
#include "rma/epochs.h"
#include "rma/link.h"
#include "util/base.h"
#include "util/error.h"
#include "util/handle_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct handle_cache recent;
static struct list windows = LIST_INITIALIZER(windows); /* under the lock, oldest first */
static _Atomic int window_key = MPI_KEYVAL_INVALID;

/* Gives NULL for a window that is not attached. */
static int window_look_up(MPI_Win win, struct window **window)
{
    if (win == MPI_WIN_NULL)
        return error_set(MPI_ERR_WIN, "win is MPI_WIN_NULL");
    int found = 0;
    if (window_key != MPI_KEYVAL_INVALID)
        TRY_MPI(MPI_Win_get_attr(win, window_key, (void *)window, &found));
    if (!found)
        *window = NULL;
    return MPI_SUCCESS;
}

OUT_OF_LINE static int window_remember(MPI_Win win, struct window **window)
{
    TRY(lifetime_begin());
    TRY(window_look_up(win, window));
    if (!*window)
        return error_set(MPI_ERR_WIN, "win is not attached: call Accrue_Win_attach first");
    handle_cache_set(&recent, (uintptr_t)win, *window);
    return MPI_SUCCESS;
}

int window_find(MPI_Win win, struct window **window)
{
    *window = handle_cache_get(&recent, (uintptr_t)win);
    return likely(*window) ? MPI_SUCCESS : window_remember(win, window);
}

struct window *window_if_attached(MPI_Win win)
{
    struct window *window = handle_cache_get(&recent, (uintptr_t)win);
    if (unlikely(!window) && win != MPI_WIN_NULL && window_look_up(win, &window) == MPI_SUCCESS &&
        window)
        handle_cache_set(&recent, (uintptr_t)win, window);
    return window;
}

int window_check_counter(int counter)
{
    if (likely(counter >= 0 && counter < ACCRUE_WIN_COUNTERS))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG, "counter is %d, but a window has counters 0 to %d", counter,
                     ACCRUE_WIN_COUNTERS - 1);
}

static void window_serve(struct window *window)
{
    watch_begin_writing(&window->writer,
                        watch_span(window->part.memory.base, 0, window->part.memory.bytes));
    engine_enter();
    links_open(window);
    window->service.arrive = window_arrive;
    window->channel->service = &window->service;
    list_append(&windows, &window->member);
    engine_active_count++;
    engine_leave();
    engine_retain();
}

static void window_withdraw(struct window *window)
{
    handle_cache_set(&recent, (uintptr_t)window->win, NULL);
    engine_enter();
    engine_active_count--;
    list_remove(&window->member);
    window->channel->service = NULL;
    links_close(window);
    engine_leave();
    watch_end_writing(&window->writer);
    engine_release();
}

static void window_free(struct window *window)
{
    epochs_free(window->epochs);
    window_unmap_parts(window);
    channel_release(window->channel);
    free((void *)window->links);
    free(window->shares);
    free(window);
}

/* For an MPI_Win_free that no hook saw, and for a window that MPI_Finalize frees. The first is
   collective, so the window can still be fenced, and no rank is left waiting for one that has gone.
   Updates to memory that is going away need only be acknowledged. */
static int window_abandon(struct window *window)
{
    engine_enter();
    window->drops_updates = window->flavor != MPI_WIN_FLAVOR_CREATE && host.frees_windows_first;
    engine_leave();
    const int code = host_is_running() ? window_fence(window) : MPI_SUCCESS;
    window_withdraw(window);
    window_free(window);
    return code;
}

static int window_on_delete(MPI_Win win, int key, void *value, void *extra)
{
    (void)win, (void)key, (void)extra;
    struct window *window = value;
    return window->is_leaving ? MPI_SUCCESS : window_abandon(window);
}

static int window_unlist(struct window *window)
{
    window_withdraw(window);
    window->is_leaving = true;
    return CHECK_MPI(MPI_Win_delete_attr(window->win, window_key));
}

int window_detach(struct window *window)
{
    const int fenced = window_fence(window);
    TRY(window_unlist(window));
    window_free(window);
    return fenced;
}

static void window_before_free(MPI_Win win)
{
    struct window *window = NULL;
    if (win != MPI_WIN_NULL && window_look_up(win, &window) == MPI_SUCCESS && window)
        (void)error_raise_win(win, "MPI_Win_free", window_detach(window));
}

static void window_complain(int code)
{
    if (code != MPI_SUCCESS)
        error_warn("a window was still attached at MPI_Finalize: %s", Accrue_Last_error());
}

/* The host MPI cannot carry a window's packets through MPI_Finalize. */
static void carried_windows_end(void)
{
    list_for_each (member, &windows) {
        struct window *window = container_of(member, struct window, member);
        if (window_is_carried(window))
            window_complain(window_fence(window));
    }
}

/* A window that is still attached stays so, since other ranks may not have finished with it. They
   have by the time that MPI_Finalize returns. */
static void windows_end(void)
{
    list_for_each (member, &windows)
        window_complain(window_flush(container_of(member, struct window, member), ALL_TARGETS));
    if (list_is_empty(&windows)) {
        int key = atomic_exchange(&window_key, MPI_KEYVAL_INVALID);
        (void)MPI_Win_free_keyval(&key); /* nobody is left to tell */
    }
}

int window_key_create(_Atomic int *key, MPI_Win_delete_attr_function *on_delete,
                      void (*at_end)(void))
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int code = MPI_SUCCESS, made = MPI_KEYVAL_INVALID;
    pthread_mutex_lock(&mutex);
    if (*key == MPI_KEYVAL_INVALID) {
        code = CHECK_MPI(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &made, NULL));
        if (code == MPI_SUCCESS) {
            *key = made;
            lifetime_at_end(at_end);
        }
    }
    pthread_mutex_unlock(&mutex);
    return code;
}

static int window_list(struct window *window)
{
    TRY(window_key_create(&window_key, window_on_delete, windows_end));
    window_on_free(window_before_free);
    if (window_is_carried(window))
        lifetime_before_end(carried_windows_end);
    TRY_MPI(MPI_Win_set_attr(window->win, window_key, window));
    window_serve(window);
    return MPI_SUCCESS;
}

/* Collective, without the lock: serves a window whose constant members are set. If it fails, the
   caller frees the window, which releases the channel. */
static int window_start(struct window *window)
{
    const int listed = window_list(window);
    /* Nobody gets past this, and so nobody sends, until every rank is serving. */
    const int code = team_agree(window->channel->team, listed);
    if (code != MPI_SUCCESS && listed == MPI_SUCCESS)
        TRY(window_unlist(window));
    return code;
}

int Accrue_Win_detach(MPI_Win win)
{
    struct window *window = NULL;
    int code = MPI_SUCCESS;
    if (!lifetime_has_ended())
        code = window_find(win, &window);
    else if (host_is_running()) /* in a later clean-up of the user's */
        code = window_look_up(win, &window);
    if (window && !window->epochs)
        window_note_detached(win);
    if (window) /* one that was taken for MPI's own calls stays attached */
        code = window->epochs ? window_fence(window) : window_detach(window);
    return error_raise_win(win, __func__, code);
}

/* ---- Attaching: check the window, and learn what every rank exposes ---- */

/* MPI gives the base itself, and the address of any other attribute. */
static int win_get(MPI_Win win, int key, void *pointer)
{
    int found = 0;
    TRY_MPI(MPI_Win_get_attr(win, key, pointer, &found));
    return found ? MPI_SUCCESS : error_set(MPI_ERR_WIN, "win lacks one of MPI's own attributes");
}

static int win_check_kind(MPI_Win win, int *kind)
{
    const int *flavor = NULL, *model = NULL;
    TRY(win_get(win, MPI_WIN_CREATE_FLAVOR, (void *)&flavor));
    TRY(win_get(win, MPI_WIN_MODEL, (void *)&model));
    if (*flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "win is a dynamic window; use one from "
                                             "MPI_Win_create, MPI_Win_allocate or "
                                             "MPI_Win_allocate_shared");
    if (*model != MPI_WIN_UNIFIED)
        return error_set(MPI_ERR_WIN, "win has the memory model MPI_WIN_SEPARATE, in which MPI's "
                                      "calls would not see Accrue's updates");
    *kind = *flavor;
    return MPI_SUCCESS;
}

/* Fills in what this rank can find out alone. */
static int window_describe(struct window *window)
{
    const MPI_Aint *bytes = NULL;
    const int *unit = NULL;
    TRY(win_check_kind(window->win, &window->flavor));
    TRY(win_get(window->win, MPI_WIN_BASE, (void *)&window->part.memory.base));
    TRY(win_get(window->win, MPI_WIN_SIZE, (void *)&bytes));
    TRY(win_get(window->win, MPI_WIN_DISP_UNIT, (void *)&unit));
    if (window->flavor != MPI_WIN_FLAVOR_SHARED) /* which no network registers */
        TRY(window_check_base(window->part.memory.base, (size_t)*bytes));
    window->part.memory.bytes = *bytes;
    window->own = (struct window_share){.bytes = *bytes, .unit = *unit};
    window->rank = window->channel->team->rank;
    window->size = window->channel->team->size;
    window->links = calloc((size_t)window->size, sizeof(struct link *));
    window->near = calloc((size_t)window->size, sizeof(struct part *));
    return window->links && window->near ? MPI_SUCCESS
                                         : error_no_memory("a window's table of ranks");
}

/* The table is left out when all ranks are alike. */
static int window_gather_shares(struct window *window)
{
    const struct team *team = window->channel->team;
    const struct window_share own = window->own;
    int64_t bounds[] = {own.bytes, -own.bytes, own.unit, -own.unit};
    TRY(collective_allreduce(bounds, COUNT_OF(bounds), MPI_INT64_T, MPI_MAX, team->comm));
    if (bounds[0] == -bounds[1] && bounds[2] == -bounds[3])
        return MPI_SUCCESS;
    window->shares = calloc((size_t)team->size, sizeof own);
    TRY(collective_agree_allocated(window->shares, "a window's sizes", team->comm));
    return collective_allgather(&own, window->shares, sizeof own, team->comm);
}

/* Gives MPI_Group_compare's answer, and this process's rank in the window. */
static int win_compare_group(MPI_Win win, MPI_Comm comm, int *likeness, int *rank)
{
    MPI_Group win_group, comm_group;
    TRY_MPI(MPI_Win_get_group(win, &win_group));
    int code = CHECK_MPI(MPI_Group_rank(win_group, rank));
    if (code == MPI_SUCCESS)
        code = CHECK_MPI(MPI_Comm_group(comm, &comm_group));
    if (code == MPI_SUCCESS) {
        code = CHECK_MPI(MPI_Group_compare(win_group, comm_group, likeness));
        TRY_MPI(MPI_Group_free(&comm_group));
    }
    TRY_MPI(MPI_Group_free(&win_group));
    return code;
}

/* A channel whose ranks are the window's, whatever their order in `comm`. */
static int win_open_channel(MPI_Win win, MPI_Comm comm, struct channel **channel)
{
    int is_inter = 0, likeness = MPI_UNEQUAL, rank = 0;
    if (comm == MPI_COMM_NULL)
        return error_set(MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    TRY_MPI(MPI_Comm_test_inter(comm, &is_inter));
    if (is_inter)
        return error_set(MPI_ERR_COMM, "comm is an intercommunicator");
    TRY(win_compare_group(win, comm, &likeness, &rank));
    if (likeness == MPI_UNEQUAL)
        return error_set(MPI_ERR_COMM, "comm does not have the same processes as win");
    if (likeness == MPI_IDENT)
        return channel_open(comm, MPI_INFO_NULL, true, channel);

    MPI_Comm ordered;
    TRY_MPI(MPI_Comm_split(comm, 0, rank, &ordered));
    const int code = channel_open(ordered, MPI_INFO_NULL, true, channel);
    TRY_MPI(MPI_Comm_free(&ordered));
    return code;
}

static int window_set_up(struct window *window)
{
    TRY(team_agree(window->channel->team, window_describe(window)));
    TRY(window_gather_shares(window));
    TRY(team_agree(window->channel->team, window_map_parts(window)));
    window_note_mode(window);
    kernels_load();
    return window_start(window);
}

int window_attach(MPI_Win win, MPI_Comm comm, struct window **attached)
{
    struct window *window = NULL;
    struct channel *channel = NULL;
    TRY(lifetime_begin());
    TRY(window_look_up(win, &window));
    if (window)
        return window->epochs ? window_fence(window)
                              : error_set(MPI_ERR_WIN, "win is already attached");
    TRY(win_open_channel(win, comm, &channel));
    window = calloc(1, sizeof *window);
    if (!window) {
        const int code = team_agree(channel->team, error_no_memory("a window"));
        channel_release(channel);
        return code;
    }
    window->win = win;
    window->channel = channel;
    const int code = window_set_up(window);
    if (code != MPI_SUCCESS)
        window_free(window);
    else
        *attached = window;
    return code;
}

int Accrue_Win_attach(MPI_Win win, MPI_Comm comm)
{
    return error_raise_win(win, __func__, window_attach(win, comm, &(struct window *){NULL}));
}
