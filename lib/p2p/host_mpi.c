/* Ways round what the host MPI cannot be asked for directly. */
#include "p2p/host_mpi.h"

#include "util/error.h"
#include "util/lifetime.h"

#include <pthread.h>

static int join_blocks(MPI_Count count, MPI_Datatype type, MPI_Datatype block, int block_count,
                       MPI_Datatype *joined)
{
    MPI_Aint lb;
    MPI_Aint extent;
    TRY_MPI(MPI_Type_get_extent(type, &lb, &extent));
    const int lengths[] = {(int)(count / block_count), (int)(count % block_count)};
    const MPI_Aint offsets[] = {0, (MPI_Aint)(count - lengths[1]) * extent};
    const MPI_Datatype types[] = {block, type};
    TRY_MPI(MPI_Type_create_struct(2, lengths, offsets, types, joined));
    const int code = CHECK_MPI(MPI_Type_commit(joined));
    if (code != MPI_SUCCESS)
        MPI_Type_free(joined);
    return code;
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

OUT_OF_LINE void world_returns_errors(int change)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static MPI_Errhandler users;
    static int inside;
    pthread_mutex_lock(&mutex);
    if (inside == 0) {
        MPI_Comm_get_errhandler(MPI_COMM_WORLD, &users);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    }
    inside += change;
    if (inside == 0) {
        MPI_Errhandler now = MPI_ERRORS_RETURN; /* unless another thread has chosen its own */
        if (lifetime_is_threaded)
            MPI_Comm_get_errhandler(MPI_COMM_WORLD, &now);
        if (now == MPI_ERRORS_RETURN)
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, users);
        else
            MPI_Errhandler_free(&now);
        MPI_Errhandler_free(&users);
    }
    pthread_mutex_unlock(&mutex);
}
