/* Accrue_Win_attach: checks an MPI window, and learns what every rank exposes in it. */
#include "data/kernel.h"
#include "host/collective.h"
#include "host/lifetime.h"
#include "host/objects.h"
#include "rma/window.h"
#include "util/base.h"
#include "util/error.h"

#include <accrue.h>
#include <stdlib.h>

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
    int flavor = MPI_WIN_FLAVOR_CREATE;
    const MPI_Aint *bytes = NULL;
    const int *unit = NULL;
    TRY(win_check_kind(window->win, &flavor));
    window->mpi_owns_memory = flavor != MPI_WIN_FLAVOR_CREATE;
    TRY(win_get(window->win, MPI_WIN_BASE, (void *)&window->region.base));
    TRY(win_get(window->win, MPI_WIN_SIZE, (void *)&bytes));
    TRY(win_get(window->win, MPI_WIN_DISP_UNIT, (void *)&unit));
    if (flavor != MPI_WIN_FLAVOR_SHARED) /* which no network registers */
        TRY(window_check_base(window->region.base, (size_t)*bytes));
    window->mode = float_mode_get();
    window->region.bytes = *bytes;
    window->own = (struct segment){.bytes = *bytes, .unit = *unit};
    window->rank = window->channel->team->rank;
    window->size = window->channel->team->size;
    window->links = calloc((size_t)window->size, sizeof(struct link *));
    return window->links ? MPI_SUCCESS : error_no_memory("a window's table of ranks");
}

/* The table is left out when all ranks are alike. */
static int window_gather_segments(struct window *window)
{
    const struct team *team = window->channel->team;
    const struct segment own = window->own;
    int64_t bounds[] = {own.bytes, -own.bytes, own.unit, -own.unit};
    TRY(collective_allreduce(bounds, COUNT_OF(bounds), MPI_INT64_T, MPI_MAX, team->comm));
    if (bounds[0] == -bounds[1] && bounds[2] == -bounds[3])
        return MPI_SUCCESS;
    window->segments = calloc((size_t)team->size, sizeof own);
    TRY(collective_agree_allocated(window->segments, "a window's sizes", team->comm));
    return collective_allgather(&own, window->segments, sizeof own, team->comm);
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
        return channel_open(comm, MPI_INFO_NULL, channel);

    MPI_Comm ordered;
    TRY_MPI(MPI_Comm_split(comm, 0, rank, &ordered));
    const int code = channel_open(ordered, MPI_INFO_NULL, channel);
    TRY_MPI(MPI_Comm_free(&ordered));
    return code;
}

static int window_set_up(struct window *window)
{
    TRY(team_agree(window->channel->team, window_describe(window)));
    TRY(window_gather_segments(window));
    kernels_load();
    return window_start(window);
}

static int win_attach(MPI_Win win, MPI_Comm comm)
{
    struct window *window = NULL;
    struct channel *channel = NULL;
    TRY(lifetime_begin());
    TRY(window_look_up(win, &window));
    if (window)
        return error_set(MPI_ERR_WIN, "win is already attached");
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
    return code;
}

int Accrue_Win_attach(MPI_Win win, MPI_Comm comm)
{
    return error_raise_win(win, __func__, win_attach(win, comm));
}
