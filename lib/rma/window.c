/* Keeps the attached windows: finds them by handle, and lets go of them however they end. */
#include "rma/window.h"

#include "engine/engine.h"
#include "engine/watch.h"
#include "host/lifetime.h"
#include "host/objects.h"
#include "rma/link.h"
#include "util/error.h"
#include "util/handle_cache.h"

#include <accrue.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct handle_cache recent;
static struct list windows = LIST_INITIALIZER(windows); /* under the lock, oldest first */
static _Atomic int window_key = MPI_KEYVAL_INVALID;

int window_look_up(MPI_Win win, struct window **window)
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

int window_check_counter(int counter)
{
    if (likely(counter >= 0 && counter < ACCRUE_WIN_COUNTERS))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG, "counter is %d, but a window has counters 0 to %d", counter,
                     ACCRUE_WIN_COUNTERS - 1);
}

static void window_serve(struct window *window)
{
    engine_enter();
    links_open(window);
    window->service.arrive = window_arrive;
    window->channel->service = &window->service;
    list_append(&windows, &window->member);
    engine_duties++;
    engine_leave();
    engine_retain();
    watch_begin_writing(&window->writer, watch_span(window->region.base, 0, window->region.bytes));
}

static void window_withdraw(struct window *window)
{
    handle_cache_set(&recent, (uintptr_t)window->win, NULL);
    engine_enter();
    engine_duties--;
    list_remove(&window->member);
    window->channel->service = NULL;
    links_close(window);
    engine_leave();
    watch_end_writing(&window->writer);
    engine_release();
}

void window_free(struct window *window)
{
    channel_release(window->channel);
    free((void *)window->links);
    free(window->segments);
    free(window);
}

/* For an MPI_Win_free that no hook saw, and for a window that MPI_Finalize frees. The first is
   collective, so the window can still be fenced, and no rank is left waiting for one that has gone.
   Updates to memory that is going away need only be acknowledged. */
static int window_abandon(struct window *window)
{
    engine_enter();
    window->drops_updates = window->mpi_owns_memory && host.frees_windows_first;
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

static int window_detach(struct window *window)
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

/* A window that is still attached stays so, since other ranks may not have finished with it. They
   have by the time that MPI_Finalize returns. */
static void windows_end(void)
{
    list_for_each (member, &windows)
        if (window_flush(container_of(member, struct window, member)) != MPI_SUCCESS)
            error_warn("a window was still attached at MPI_Finalize: %s", Accrue_Last_error());
    if (list_is_empty(&windows)) {
        int key = atomic_exchange(&window_key, MPI_KEYVAL_INVALID);
        (void)MPI_Win_free_keyval(&key); /* nobody is left to tell */
    }
}

static int window_key_create(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int code = MPI_SUCCESS, key = MPI_KEYVAL_INVALID;
    pthread_mutex_lock(&mutex);
    if (window_key == MPI_KEYVAL_INVALID) {
        code = CHECK_MPI(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, window_on_delete, &key, NULL));
        if (code == MPI_SUCCESS) {
            window_key = key;
            lifetime_at_end(windows_end);
        }
    }
    pthread_mutex_unlock(&mutex);
    return code;
}

static int window_list(struct window *window)
{
    TRY(window_key_create());
    window_on_free(window_before_free);
    TRY_MPI(MPI_Win_set_attr(window->win, window_key, window));
    window_serve(window);
    return MPI_SUCCESS;
}

int window_start(struct window *window)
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
    if (window)
        code = window_detach(window);
    return error_raise_win(win, __func__, code);
}
