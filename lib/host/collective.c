/* The collectives that set-up uses. */
#include "host/collective.h"

#include "util/wait.h"

#include <accrue.h>
#include <stdio.h>

int host_wait(MPI_Request *request)
{
    int done = 0;
    for (struct wait wait = {0};; wait_pause(&wait, false)) {
        TRY_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
        if (done)
            return MPI_SUCCESS;
    }
}

int collective_barrier(MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Ibarrier(comm, &request));
    return host_wait(&request);
}

int collective_broadcast(void *data, size_t bytes, int root, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Ibcast(data, (int)bytes, MPI_BYTE, root, comm, &request));
    return host_wait(&request);
}

int collective_allgather(const void *mine, void *all, size_t bytes, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Iallgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm, &request));
    return host_wait(&request);
}

int collective_allreduce(void *values, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    MPI_Request request;
    TRY_MPI(MPI_Iallreduce(MPI_IN_PLACE, values, count, type, op, comm, &request));
    return host_wait(&request);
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

/* ---- Large counts ---- */

static int struct_commit(const int lengths[2], const MPI_Aint offsets[2],
                         const MPI_Datatype types[2], MPI_Datatype *joined)
{
    TRY_MPI(MPI_Type_create_struct(2, lengths, offsets, types, joined));
    const int code = CHECK_MPI(MPI_Type_commit(joined));
    if (code != MPI_SUCCESS)
        MPI_Type_free(joined);
    return code;
}

static int join_blocks(MPI_Count count, MPI_Datatype type, MPI_Datatype block, int block_count,
                       MPI_Datatype *joined)
{
    MPI_Aint lb;
    MPI_Aint extent;
    TRY_MPI(MPI_Type_get_extent(type, &lb, &extent));
    const int lengths[] = {(int)(count / block_count), (int)(count % block_count)};
    const MPI_Aint offsets[] = {0, (MPI_Aint)(count - lengths[1]) * extent};
    const MPI_Datatype types[] = {block, type};
    return struct_commit(lengths, offsets, types, joined);
}

OUT_OF_LINE int amount_init_large(struct amount *amount, MPI_Count count, MPI_Datatype type)
{
    enum { BLOCK_COUNT = 1 << 30 };
    MPI_Datatype block;
    TRY_MPI(MPI_Type_contiguous(BLOCK_COUNT, type, &block));
    const int code = join_blocks(count, type, block, BLOCK_COUNT, &amount->type);
    MPI_Type_free(&block);
    amount->count = 1;
    amount->owns_type = code == MPI_SUCCESS;
    return code;
}

int amount_init_with_gap(struct amount *amount, int64_t bytes)
{
    struct amount most;
    TRY(amount_init(&most, bytes, MPI_PACKED));
    const int lengths[] = {most.count, 1};
    const MPI_Aint offsets[] = {0, (MPI_Aint)bytes + 1};
    const MPI_Datatype types[] = {most.type, MPI_PACKED};
    const int code = struct_commit(lengths, offsets, types, &amount->type);
    amount_clear(&most);
    amount->count = 1;
    amount->owns_type = code == MPI_SUCCESS;
    return code;
}

int host_get_bytes(const MPI_Status *status, MPI_Count *bytes)
{
    int count = 0;
    const int code = MPI_Get_count(status, MPI_PACKED, &count); /* the quicker of the two */
    *bytes = count;
    return likely(count != MPI_UNDEFINED) ? code : MPI_Get_elements_x(status, MPI_PACKED, bytes);
}
