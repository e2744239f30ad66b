/* Windows whose memory the ranks of a node share: making one, and finding the others' parts. */
#include "rma/window.h"

#include "host/host.h"

#include <stdlib.h>

/* ---- Accrue_Win_allocate: a created window over shared memory, which goes with it ---- */

struct allocation {
    struct shared_memory memory;
    struct team *team;
    bool is_detached;
};

static _Atomic int allocation_key = MPI_KEYVAL_INVALID;

static void allocation_free(struct allocation *allocation)
{
    shared_memory_free(&allocation->memory);
    team_release(allocation->team);
    free(allocation);
}

/* MPICH deletes attributes before it waits for the other ranks, whose calls may still need it.
   A window that was still attached has just been fenced. */
static int allocation_on_delete(MPI_Win win, int key, void *value, void *extra)
{
    (void)win, (void)key, (void)extra;
    struct allocation *allocation = value;
    const int code = allocation->is_detached && host_is_running()
                         ? collective_barrier(allocation->team->comm)
                         : MPI_SUCCESS;
    allocation_free(allocation);
    return code;
}

static void allocations_end(void)
{
    int key = atomic_exchange(&allocation_key, MPI_KEYVAL_INVALID);
    (void)MPI_Win_free_keyval(&key); /* nobody is left to tell */
}

static int allocation_check(MPI_Aint size, int unit, const void *baseptr, const MPI_Win *win,
                            const struct allocation *allocation)
{
    TRY(settings_load());
    if (size < 0)
        return error_set(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)size);
    if (size > INT64_C(1) << 56)
        return error_set(MPI_ERR_NO_MEM, "size is %lld, more than any machine has",
                         (long long)size);
    if (unit <= 0)
        return error_set(MPI_ERR_DISP, "disp_unit is %d, but must be positive", unit);
    if (!baseptr || !win)
        return error_set(MPI_ERR_ARG, "%s is NULL", win ? "baseptr" : "win");
    if (!allocation)
        return error_no_memory("a window");
    return window_key_create(&allocation_key, allocation_on_delete, allocations_end);
}

static int allocation_fill(struct allocation *allocation, MPI_Aint size)
{
    MPI_Comm node;
    TRY(collective_split_node(allocation->team->comm, &node));
    const int code = shared_memory_create(node, this_process, size, &allocation->memory);
    MPI_Comm_free(&node);
    return code;
}

/* Each part then starts on a page of its own. */
static int win_allocate_shared(const struct team *team, MPI_Aint size, int unit, MPI_Info info,
                               char **base, MPI_Win *win)
{
    MPI_Info hints;
    TRY_MPI(info == MPI_INFO_NULL ? MPI_Info_create(&hints) : MPI_Info_dup(info, &hints));
    MPI_Info_set(hints, "alloc_shared_noncontig", "true");
    const int code =
        CHECK_MPI(PMPI_Win_allocate_shared(size, unit, hints, team->comm, (void *)base, win));
    MPI_Info_free(&hints);
    return code;
}

/* Takes over the allocation. Where the ranks cannot share memory, or MPI makes no window on memory
   that is not its own, as Open MPI 4 may not, MPI allocates. */
static int allocation_expose(struct allocation *allocation, MPI_Aint size, int unit, MPI_Info info,
                             char **base, MPI_Win *win)
{
    const struct team *team = allocation->team;
    int code = team_agree(team, allocation_fill(allocation, size));
    if (code == MPI_SUCCESS && host.creates_badly && allocation->memory.size == team->size) {
        shared_memory_free(&allocation->memory); /* it has shown that there is room */
        if (team_agree(team, win_allocate_shared(team, size, unit, info, base, win)) ==
            MPI_SUCCESS) {
            allocation_free(allocation);
            return MPI_SUCCESS;
        }
        code = team_agree(team, allocation_fill(allocation, size));
    }
    if (code == MPI_SUCCESS) {
        *base = allocation->memory.shares[allocation->memory.rank].base;
        code =
            team_agree(team, CHECK_MPI(PMPI_Win_create(*base, size, unit, info, team->comm, win)));
        if (code == MPI_SUCCESS)
            return CHECK_MPI(MPI_Win_set_attr(*win, allocation_key, allocation));
    }
    allocation_free(allocation);
    if (code == MPI_ERR_NO_MEM)
        return code;
    return team_agree(
        team, CHECK_MPI(PMPI_Win_allocate(size, unit, info, team->comm, (void *)base, win)));
}

int window_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                    MPI_Win *win, struct window **window)
{
    struct communicator *owner;
    struct team *team;
    TRY(communicator_attach(comm, &owner));
    if (owner->is_inter)
        return error_set(MPI_ERR_COMM, "comm is an intercommunicator");
    TRY(team_get(owner, &team));
    struct allocation *allocation = calloc(1, sizeof *allocation);
    int code = team_agree(team, allocation_check(size, unit, baseptr, win, allocation));
    if (code != MPI_SUCCESS || !allocation) {
        free(allocation);
        return code;
    }
    char *base = NULL;
    MPI_Win made = MPI_WIN_NULL;
    team_retain(allocation->team = team);
    TRY(allocation_expose(allocation, size, unit, info, &base, &made));
    if ((code = window_attach(made, comm, window)) != MPI_SUCCESS) {
        (void)PMPI_Win_free(&made); /* the first error is the one to report */
        return code;
    }
    memcpy(baseptr, (const void *)&base, sizeof base);
    *win = made;
    return MPI_SUCCESS;
}

int Accrue_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                        MPI_Win *win)
{
    return error_raise(
        comm, __func__,
        window_allocate(size, disp_unit, info, comm, baseptr, win, &(struct window *){NULL}));
}

static int win_free(MPI_Win *win)
{
    struct window *window = NULL;
    if (!win || *win == MPI_WIN_NULL)
        return win ? error_set(MPI_ERR_WIN, "win is MPI_WIN_NULL")
                   : error_set(MPI_ERR_ARG, "win is NULL");
    if (!host_is_running())
        return lifetime_begin();
    if ((window = window_if_attached(*win)))
        TRY(window_detach(window));
    return CHECK_MPI(MPI_Win_free(win));
}

int Accrue_Win_free(MPI_Win *win)
{
    const int code = win_free(win);
    return error_raise_win(win ? *win : MPI_WIN_NULL, __func__, code);
}

/* ---- The parts of a node ---- */

static int64_t control_bytes(const struct window *window)
{
    return round_up((int64_t)sizeof(struct control) +
                        window->part.word_count * (int64_t)sizeof(uint64_t),
                    CACHE_LINE);
}

/* False unless MPI says where each part is. Some fail the question, on the window's handler. */
static bool parts_ask_mpi(struct window *window, const int ranks[], int count)
{
    const bool may_fail = window->flavor != MPI_WIN_FLAVOR_SHARED;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (may_fail && MPI_Win_get_errhandler(window->win, &handler) == MPI_SUCCESS)
        MPI_Win_set_errhandler(window->win, MPI_ERRORS_RETURN);
    bool found = true;
    for (int i = 0; i < count && found; i++) {
        struct window_memory *memory = &window->near_parts[i].memory;
        MPI_Aint bytes = 0;
        found = PMPI_Win_shared_query(window->win, ranks[i], &bytes, &(int){0},
                                      (void *)&memory->base) == MPI_SUCCESS &&
                (memory->bytes == 0 ||
                 (memory->base && bytes >= memory->bytes &&
                  (ranks[i] != window->rank || memory->base == window->part.memory.base)));
    }
    if (handler != MPI_ERRHANDLER_NULL) {
        MPI_Win_set_errhandler(window->win, handler);
        MPI_Errhandler_free(&handler);
    }
    return found;
}

static void parts_take_controls(struct window *window, const int ranks[], int count)
{
    for (int i = 0; i < count; i++) {
        struct part *part = &window->near_parts[i];
        char *control = window->controls.shares[i].base;
        part->control = (void *)control;
        part->word_count = window->part.word_count;
        part->memory.stripes = (void *)(control + control_bytes(window));
        window->near[ranks[i]] = part;
    }
    window->near_count = count;
    window->part = *window->near[window->rank];
}

/* All the ranks of a node map each other's parts, or none does. Without room for the locks in
   shared memory, they do without. */
static int node_map_parts(struct window *window, MPI_Comm node, const struct allocation *allocation,
                          int ranks[], int count)
{
    TRY(collective_allgather(&window->rank, ranks, sizeof *ranks, node));
    for (int i = 0; i < count; i++)
        window->near_parts[i].memory =
            (struct window_memory){allocation ? allocation->memory.shares[i].base : NULL,
                                   window_share(window, ranks[i])->bytes, NULL};
    int found = allocation || parts_ask_mpi(window, ranks, count);
    TRY(collective_allreduce(&found, 1, MPI_INT, MPI_MIN, node));
    const int64_t bytes =
        control_bytes(window) + stripes_needed(window->own.bytes) * (int64_t)sizeof(struct stripe);
    if (found && shared_memory_create(node, this_process, bytes, &window->controls) == MPI_SUCCESS)
        parts_take_controls(window, ranks, count);
    return MPI_SUCCESS;
}

static int window_map_node(struct window *window, const struct allocation *allocation)
{
    MPI_Comm node;
    int count = 0;
    TRY(collective_split_node(window->channel->team->comm, &node));
    MPI_Comm_size(node, &count);
    int *ranks = calloc((size_t)count, sizeof *ranks);
    window->near_parts = ranks ? calloc((size_t)count, sizeof *window->near_parts) : NULL;
    int code = collective_agree_allocated(window->near_parts, "a window's parts", node);
    if (code == MPI_SUCCESS && window->near_parts)
        code = node_map_parts(window, node, allocation, ranks, count);
    free(ranks);
    MPI_Comm_free(&node);
    return code;
}

/* NULL if Accrue did not allocate it. */
static struct allocation *allocation_of(MPI_Win win)
{
    struct allocation *allocation = NULL;
    int found = 0;
    if (allocation_key != MPI_KEYVAL_INVALID)
        MPI_Win_get_attr(win, allocation_key, (void *)&allocation, &found);
    return found ? allocation : NULL;
}

void window_note_detached(MPI_Win win)
{
    struct allocation *allocation = allocation_of(win);
    if (allocation)
        allocation->is_detached = true;
}

int window_map_parts(struct window *window)
{
    const struct allocation *allocation = allocation_of(window->win);
    window->part.word_count = WORD_POSTS + (window->size + 63) / 64;
    if (window->channel->directory->shares_memory &&
        (allocation || window->flavor == MPI_WIN_FLAVOR_SHARED ||
         (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && host.locates_windows)))
        TRY(window_map_node(window, allocation));
    if (window->near_count > 0)
        return MPI_SUCCESS;
    if (!(window->part.control = aligned_alloc(CACHE_LINE, (size_t)control_bytes(window))))
        return error_no_memory("a window's counters");
    memset(window->part.control, 0, (size_t)control_bytes(window));
    return MPI_SUCCESS;
}

void window_unmap_parts(struct window *window)
{
    if (window->near_count == 0)
        free(window->part.control);
    shared_memory_free(&window->controls);
    free(window->near_parts);
    free((void *)window->near);
}
