/* Takes a window of an unchanged program from MPI, wholly or not at all, and serves MPI's calls. */
#include "rma/takeover.h"

#include "host/hook.h"
#include "host/host.h"
#include "rma/epochs.h"
#include "util/stats.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <strings.h>
#include <unistd.h>

/* ---- Whether to take one ---- */

/* A one-sided call that would go past libaccrue_pmpi: one of Fortran's, or by its PMPI name. */
static bool symbol_is_unseen(const char *name)
{
    static const char *const stems[] = {
        "win_",       "put",         "rput",           "get_f08",      "get_c_f08",       "rget",
        "accumulate", "raccumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"};
    const bool is_profiled = tolower(*name) == 'p';
    const size_t prefix = strncasecmp(name, "pmpir_", 6) == 0 ? 6 : 4U + is_profiled;
    if ((prefix < 6 && strncasecmp(name + is_profiled, "mpi_", 4) != 0) || !*(name += prefix) ||
        (!is_profiled && isupper(name[0]) && islower(name[1])) || strstr(name, "2c") ||
        strstr(name, "2f"))
        return false;
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncasecmp(name, stems[i], strlen(stems[i])) == 0)
            return true;
    return strncasecmp(name, "get", 3) == 0 && name[3 + strspn(name + 3, "_")] == '\0';
}

/* A device's memory has addresses too, but the kernel cannot read them. */
static bool memory_is_the_hosts(const void *base)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    const bool is_readable = write(ends[1], base, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_readable;
}

static bool node_has_rdma;

static void rdma_look_for(void)
{
    glob_t devices;
    node_has_rdma = glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE, NULL, &devices) == 0;
    globfree(&devices);
}

static int comm_spans_nodes(MPI_Comm comm, int size, int *spans)
{
    MPI_Comm node;
    int node_size = 0;
    TRY(collective_split_node(comm, &node));
    MPI_Comm_size(node, &node_size);
    *spans = node_size < size;
    return CHECK_MPI(MPI_Comm_free(&node));
}

/* Collective. Gives the statistic that counts the window. `memory` is NULL if it has none yet. */
static enum statistic window_judge(MPI_Comm comm, const void *memory)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct communicator *owner;
    if (communicator_attach(comm, &owner) != MPI_SUCCESS || owner->is_inter ||
        collective_agree(settings_load(), comm) != MPI_SUCCESS)
        return STAT_left_failed_windows;
    pthread_once(&once, rdma_look_for);
    int worst[] = {settings.take == TAKE_NONE               ? STAT_left_off_windows
                   : program_imports(symbol_is_unseen)      ? STAT_left_unseen_windows
                   : memory && !memory_is_the_hosts(memory) ? STAT_left_device_windows
                                                            : STAT_taken_windows,
                   node_has_rdma && settings.take != TAKE_ALL};
    if (collective_allreduce(worst, 2, MPI_INT, MPI_MAX, comm) != MPI_SUCCESS ||
        (worst[1] && comm_spans_nodes(comm, owner->peer_count, &worst[1]) != MPI_SUCCESS))
        return STAT_left_failed_windows;
    return worst[0] == STAT_taken_windows && worst[1] ? STAT_left_network_windows
                                                      : (enum statistic)worst[0];
}

/* Collective. If it fails, the window is detached. */
static bool window_open_epochs(struct window *window, int flavor)
{
    window->epochs = epochs_create(window, flavor);
    if (collective_agree_allocated(window->epochs, "a window's epochs",
                                   window->channel->team->comm) == MPI_SUCCESS)
        return true;
    (void)window_detach(window);
    return false;
}

/* Once for each window, and the bytes of all its parts. */
static void window_count(enum statistic verdict, MPI_Comm comm, int64_t bytes)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0 && verdict == STAT_left_failed_windows &&
        (settings.stats || settings_load() != MPI_SUCCESS))
        error_warn("a window is left to MPI: %s", Accrue_Last_error());
    __atomic_fetch_add(&stats[verdict], rank == 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&stats[verdict + 1], bytes, __ATOMIC_RELAXED);
}

void accrue_takeover_begin(void)
{
    (void)lifetime_begin(); /* each window tries again, and is left to MPI if it fails */
}

bool accrue_takeover_allocate(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                              void *baseptr, MPI_Win *win)
{
    struct window *window = NULL;
    if (window_judge(comm, NULL) != STAT_taken_windows ||
        window_allocate(size, unit > INT_MAX ? 0 : (int)unit, info, comm, baseptr, win, &window) !=
            MPI_SUCCESS)
        return false;
    if (!window_open_epochs(window, MPI_WIN_FLAVOR_ALLOCATE)) {
        (void)PMPI_Win_free(win);
        return false;
    }
    window_count(STAT_taken_windows, comm, size);
    return true;
}

void accrue_takeover_offer(MPI_Win win, MPI_Comm comm)
{
    const void *base = NULL;
    const MPI_Aint *bytes = NULL;
    const int *flavor = NULL;
    struct window *window = NULL;
    int found = 0;
    PMPI_Win_get_attr(win, MPI_WIN_BASE, (void *)&base, &found);
    PMPI_Win_get_attr(win, MPI_WIN_SIZE, (void *)&bytes, &found);
    PMPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, (void *)&flavor, &found);
    enum statistic verdict = *flavor == MPI_WIN_FLAVOR_DYNAMIC
                                 ? STAT_left_dynamic_windows
                                 : window_judge(comm, *bytes > 0 ? base : NULL);
    if (verdict == STAT_taken_windows &&
        (window_attach(win, comm, &window) != MPI_SUCCESS || !window_open_epochs(window, *flavor)))
        verdict = STAT_left_failed_windows;
    window_count(verdict, comm, *flavor == MPI_WIN_FLAVOR_DYNAMIC ? 0 : *bytes);
}

/* ---- MPI's calls ---- */

static struct window *window_if_taken(MPI_Win win)
{
    struct window *window = window_if_attached(win);
    return window && window->epochs ? window : NULL;
}

/* The call completes here, so that the request can be one of MPI's that has nothing to wait for. */
OUT_OF_LINE static int request_complete(struct window *window, const struct access *access,
                                        MPI_Request *request)
{
    if (access->kind >= ACCESS_GET && access->target != MPI_PROC_NULL)
        TRY(window_flush_fetches(window, access->target));
    return CHECK_MPI(PMPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, request));
}

FLATTEN int accrue_takeover_access(MPI_Win win, const char *name, const struct access *access,
                                   MPI_Request *request)
{
    struct window *window = window_if_taken(win);
    if (!window)
        return NOT_TAKEN;
    int code = epochs_admit(window, access->target);
    if (likely(code == MPI_SUCCESS))
        code = window_access_as_mpi(window, access);
    if (request && code == MPI_SUCCESS)
        code = request_complete(window, access, request);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, name, code);
}

int accrue_takeover_synchronise(MPI_Win win, const char *name, const struct synchronisation *call)
{
    struct window *window = window_if_taken(win);
    if (!window)
        return NOT_TAKEN;
    const int code = epochs_synchronise(window, call);
    return likely(code == MPI_SUCCESS) ? code : error_raise_win(win, name, code);
}

static struct window *window_if_disguised(MPI_Win win)
{
    struct window *window = window_if_taken(win);
    return window && window->epochs->flavor != window->flavor ? window : NULL;
}

int accrue_takeover_get_flavor(MPI_Win win, void *value, int *flag)
{
    const struct window *window = value && flag ? window_if_disguised(win) : NULL;
    if (!window)
        return NOT_TAKEN;
    const int *flavor = &window->epochs->flavor;
    memcpy(value, (const void *)&flavor, sizeof flavor);
    *flag = 1;
    return MPI_SUCCESS;
}

/* A part that is not mapped here has no size. MPI_PROC_NULL asks for the first that has one. */
int accrue_takeover_shared_query(MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *unit,
                                 void *baseptr)
{
    const struct window *window = window_if_disguised(win);
    if (!window)
        return NOT_TAKEN;
    const int code = size && baseptr ? window_check_target(window, rank)
                                     : error_set(MPI_ERR_ARG, "size or baseptr is NULL");
    if (code != MPI_SUCCESS)
        return error_raise_win(win, "MPI_Win_shared_query", code);
    const struct part *part = NULL;
    const int first = rank == MPI_PROC_NULL ? 0 : rank,
              end = rank == MPI_PROC_NULL ? window->size : rank + 1;
    for (rank = first; rank < end && !(part && part->memory.bytes > 0); rank++) {
        part = rank == window->rank ? &window->part : window->near[rank];
        *unit = (MPI_Aint)window_share(window, rank)->unit;
    }
    const char *base = part ? part->memory.base : NULL;
    *size = part ? (MPI_Aint)part->memory.bytes : 0;
    memcpy(baseptr, (const void *)&base, sizeof base);
    return MPI_SUCCESS;
}
