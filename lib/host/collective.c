/* The collectives that set-up uses. */
#include "host/collective.h"

#include <accrue.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>

static int finish(MPI_Request *request)
{
    for (int passes = 0;; passes++) {
        int done;
        TRY_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
        if (done)
            return MPI_SUCCESS;
        if (passes >= 16)
            sched_yield();
    }
}

int collective_barrier(MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Ibarrier(comm, &request));
    return finish(&request);
}

int collective_broadcast(void *data, size_t bytes, int root, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Ibcast(data, (int)bytes, MPI_BYTE, root, comm, &request));
    return finish(&request);
}

int collective_allgather(const void *mine, void *all, size_t bytes, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Iallgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm, &request));
    return finish(&request);
}

int collective_allreduce(void *values, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Iallreduce(MPI_IN_PLACE, values, count, type, op, comm, &request));
    return finish(&request);
}

int collective_share_error(int code, MPI_Comm comm)
{
    int rank;
    TRY_MPI(MPI_Comm_rank(comm, &rank));
    int first = code == MPI_SUCCESS ? INT_MAX : rank;
    TRY(collective_allreduce(&first, 1, MPI_INT, MPI_MIN, comm));
    if (first == INT_MAX)
        return MPI_SUCCESS;
    struct {
        int code;
        char text[ERROR_TEXT_MAX];
    } error = {.code = code};
    (void)snprintf(error.text, sizeof error.text, "%s", Accrue_Last_error());
    TRY(collective_broadcast(&error, sizeof error, first, comm));
    return error_set(error.code, "%s", error.text);
}

int collective_split_node(MPI_Comm comm, MPI_Comm *node)
{
    TRY_MPI(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node));
    return CHECK_MPI(MPI_Comm_set_errhandler(*node, MPI_ERRORS_RETURN));
}
