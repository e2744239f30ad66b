/* The host MPI: which one is running, what it gets wrong, and its error handlers. */
#include "host/host.h"

#include "util/base.h"

#include <accrue.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct host host = {.self = MPI_COMM_NULL};

static MPI_Errhandler recorder = MPI_ERRHANDLER_NULL;
static struct interception *innermost;

bool host_is_running(void)
{
    int initialized = 0;
    int finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    return initialized && !finalized;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void record_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    if (innermost && innermost->code == MPI_SUCCESS)
        innermost->code = *code;
}

/* By PMPI names, which keeps a profiler from seeing the user's handler move. */
OUT_OF_LINE static void error_intercept(struct interception *interception, MPI_Comm comm)
{
    *interception = (struct interception){.outer = innermost, .comm = comm};
    innermost = interception;
    PMPI_Comm_get_errhandler(comm, &interception->users);
    PMPI_Comm_set_errhandler(comm, recorder);
}

int error_release(struct interception *interception)
{
    innermost = interception->outer;
    if (interception->comm != MPI_COMM_NULL)
        PMPI_Comm_set_errhandler(interception->comm, interception->users);
    PMPI_Errhandler_free(&interception->users);
    return interception->code;
}

static bool probe_forgets_errors(void)
{
    const char out[2] = {0};
    char in[2];
    struct interception interception;
    error_intercept(&interception, host.self);
    const int returned =
        PMPI_Sendrecv(out, 2, MPI_BYTE, 0, 0, in, 1, MPI_BYTE, 0, 0, host.self, MPI_STATUS_IGNORE);
    return error_release(&interception) != MPI_SUCCESS && returned == MPI_SUCCESS;
}

static bool probe_overruns_from_self(void)
{
    enum { BYTES = 256 * KIB };
    char *out = calloc(2, BYTES);
    if (!out)
        return true;
    char *in = out + BYTES;
    out[BYTES - 1] = 1;
    (void)PMPI_Sendrecv(out, BYTES, MPI_BYTE, 0, 0, in, BYTES / 2, MPI_BYTE, 0, 0, host.self,
                        MPI_STATUS_IGNORE);
    const bool overran = in[BYTES - 1];
    free(out);
    return overran;
}

/* Faults that no probe would survive go by name, or by the standard's version: the MPIs that are
   made from MPICH give it truly, whatever they call themselves. */
int host_identify(void)
{
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, major, minor, level;
    TRY_MPI(PMPI_Get_library_version(library, &length));
    TRY_MPI(PMPI_Get_version(&major, &minor));
    TRY_MPI(PMPI_Query_thread(&level));
    const bool is_open_mpi = strstr(library, "Open MPI") || strstr(library, "Spectrum MPI");
    const int standard = 10 * major + minor;
    host.is_threaded = level == MPI_THREAD_MULTIPLE;
    host.overruns = host.creates_badly = is_open_mpi;
    host.read_min = is_open_mpi ? 4 * KIB : standard > 40 ? 8 * KIB : READ_MIN_LIMIT;
    host.raises_on_world = host.hangs_if_apart = !is_open_mpi && standard == 40;
    host.raises_on_self = strstr(library, "MPICH") && standard > 40;
    host.loses_early_messages = strstr(library, "MPICH") && standard >= 50;
    host.may_move_bases = !is_open_mpi && standard <= 40;
    host.locates_windows = standard > 40 || (is_open_mpi && !strstr(library, "MPI v4."));
    host.frees_windows_first = !strstr(library, "MPICH");

    /* Unlike a duplicate, this runs none of the user's copy callbacks. */
    TRY_MPI(PMPI_Comm_split(MPI_COMM_SELF, 0, 0, &host.self));
    TRY_MPI(PMPI_Comm_set_errhandler(host.self, MPI_ERRORS_RETURN));
    TRY_MPI(PMPI_Comm_create_errhandler(record_error, &recorder));
    host.forgets_errors = !is_open_mpi && probe_forgets_errors();
    host.overruns_from_self = is_open_mpi && probe_overruns_from_self();
    return MPI_SUCCESS;
}

void host_forget(void)
{
    PMPI_Comm_free(&host.self);
    PMPI_Errhandler_free(&recorder);
}

static int launcher_number(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : -1;
}

/* Slurm lists the node's ranks. Others give their number, and by default place them in blocks. */
static bool world_ranks_seem_near(int first, int count)
{
    static const char *const names[][2] = {
        {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"}};
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < COUNT_OF(names); i++) {
        const int start = rank - launcher_number(names[i][0]), size = launcher_number(names[i][1]);
        if (size > 0)
            return start % size == 0 && first >= start && first + count <= start + size;
    }
    int found = 0;
    for (char *at = getenv("SLURM_GTIDS"); at && *at; at += *at != '\0')
        found += (unsigned long)(strtol(at, &at, 10) - first) < (unsigned long)count;
    return found == count;
}

bool host_seems_near(MPI_Comm comm, int rank)
{
    MPI_Group group, world;
    int is_inter = 0, size = 0, world_rank = MPI_UNDEFINED;
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == MPI_ANY_SOURCE)
        return world_ranks_seem_near(0, size);
    PMPI_Comm_test_inter(comm, &is_inter);
    if ((is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group) != MPI_SUCCESS)
        return false;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &rank, world, &world_rank);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return world_rank != MPI_UNDEFINED && world_ranks_seem_near(world_rank, 1);
}

enum handler { HANDLER_FATAL, HANDLER_RETURNS, HANDLER_USERS };

/* Consumes the handle. */
static enum handler handler_classify(MPI_Errhandler handler)
{
    enum handler kind = handler == MPI_ERRORS_ARE_FATAL ? HANDLER_FATAL
                        : handler == MPI_ERRORS_RETURN  ? HANDLER_RETURNS
                                                        : HANDLER_USERS;
#if MPI_VERSION >= 4
    if (handler == MPI_ERRORS_ABORT)
        kind = HANDLER_FATAL;
#endif
    PMPI_Errhandler_free(&handler);
    return kind;
}

static enum handler handler_of(MPI_Comm comm)
{
    MPI_Errhandler handler;
    return PMPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS ? handler_classify(handler)
                                                                   : HANDLER_RETURNS;
}

bool error_is_fatal(MPI_Comm comm)
{
    return handler_of(comm) == HANDLER_FATAL;
}

/* In MPICH a communicator whose handler was never set looks fatal, but borrows another's. To set it
   back to fatal would end that, so it is the lender that counts. */
OUT_OF_LINE static MPI_Comm handler_owner(MPI_Comm comm, enum handler *kind)
{
    if ((*kind = handler_of(comm)) != HANDLER_FATAL)
        return comm;
    if (comm != MPI_COMM_SELF && (*kind = handler_of(MPI_COMM_SELF)) != HANDLER_FATAL)
        return MPI_COMM_SELF;
    if (comm != MPI_COMM_WORLD)
        *kind = handler_of(MPI_COMM_WORLD);
    return MPI_COMM_WORLD;
}

bool error_could_be_lost(MPI_Comm comm)
{
    enum handler kind = HANDLER_FATAL;
    if (host.forgets_errors)
        (void)handler_owner(comm, &kind);
    return kind == HANDLER_USERS;
}

bool error_intercept_for(struct interception *interception, MPI_Comm comm, bool by_request,
                         bool has_one_process)
{
    enum handler kind = HANDLER_FATAL;
    if (host.raises_on_world && by_request)
        comm = MPI_COMM_WORLD;
    else if (host.raises_on_self && by_request && has_one_process)
        comm = MPI_COMM_SELF; /* no call tells whether it is fatal itself, or borrows a handler */
    else if (!host.forgets_errors || comm == MPI_COMM_NULL ||
             (comm = handler_owner(comm, &kind), kind != HANDLER_USERS))
        return false;
    error_intercept(interception, comm);
    return true;
}

/* MPI 4 moved such errors from MPI_COMM_WORLD to MPI_COMM_SELF. As in MPICH, a program that has set
   only the world's handler still gets them there. */
static MPI_Comm comm_for_strays(void)
{
    int major = 0, minor = 0;
    PMPI_Get_version(&major, &minor);
    const bool to_self =
        major >= 4 && (!error_is_fatal(MPI_COMM_SELF) || error_is_fatal(MPI_COMM_WORLD));
    return to_self ? MPI_COMM_SELF : MPI_COMM_WORLD;
}

/* A handler gets only the class, so a fatal one would end the job with the cause untold. */
OUT_OF_LINE int error_raise(MPI_Comm comm, const char *call, int code)
{
    if (error_name_call(call, code) == MPI_SUCCESS || !host_is_running())
        return code;
    if (comm == MPI_COMM_NULL)
        comm = comm_for_strays();
    if (error_is_fatal(comm))
        error_warn("%s", Accrue_Last_error());
    MPI_Comm_call_errhandler(comm, code);
    return code;
}

int error_raise_win(MPI_Win win, const char *call, int code)
{
    if (win == MPI_WIN_NULL)
        return error_raise(MPI_COMM_NULL, call, code);
    if (error_name_call(call, code) == MPI_SUCCESS || !host_is_running())
        return code;
    MPI_Errhandler handler;
    if (PMPI_Win_get_errhandler(win, &handler) == MPI_SUCCESS &&
        handler_classify(handler) == HANDLER_FATAL)
        error_warn("%s", Accrue_Last_error());
    MPI_Win_call_errhandler(win, code);
    return code;
}

/* Gives the host MPI its turn by asking after a request that never completes. A probe on a private
 * copy of MPI_COMM_SELF would not do: MPICH answers that without making progress. */

static _Atomic(MPI_Request) endless = MPI_REQUEST_NULL;

static int on_query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int on_free(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int on_cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

int host_progress_start(void)
{
    MPI_Request request;
    TRY_MPI(MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &request));
    endless = request;
    return MPI_SUCCESS;
}

void host_progress_stop(void)
{
    MPI_Request request = atomic_exchange(&endless, MPI_REQUEST_NULL);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* MPI_Request_free would make progress */
}

void host_progress(void)
{
    int done;
    MPI_Request request = endless;
    if (request != MPI_REQUEST_NULL)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
}
