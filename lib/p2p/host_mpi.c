/* Ways round what the host MPI cannot be asked for directly. */
#include "p2p/host_mpi.h"

#include "host/lifetime.h"

#include <pthread.h>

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

static int broken_create(int64_t bytes, MPI_Datatype *type)
{
    struct amount most;
    TRY(amount_init(&most, bytes, MPI_PACKED));
    const int lengths[] = {most.count, 1};
    const MPI_Aint offsets[] = {0, (MPI_Aint)bytes + 1};
    const MPI_Datatype types[] = {most.type, MPI_PACKED};
    const int code = struct_commit(lengths, offsets, types, type);
    amount_clear(&most);
    return code;
}

static MPI_Datatype kept_broken[64];
static uint64_t kept_sizes; /* each is a bit */

static void broken_free_kept(void)
{
    for (; kept_sizes; kept_sizes &= kept_sizes - 1)
        MPI_Type_free(&kept_broken[__builtin_ctzll(kept_sizes)]);
}

OUT_OF_LINE int amount_init_broken(struct amount *amount, int64_t bytes)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    *amount = (struct amount){.count = 1};
    if (bytes & (bytes - 1)) {
        TRY(broken_create(bytes, &amount->type));
        amount->owns_type = true;
        return MPI_SUCCESS;
    }
    MPI_Datatype *kept = &kept_broken[__builtin_ctzll((uint64_t)bytes)];
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    if (!(kept_sizes & (uint64_t)bytes) && (code = broken_create(bytes, kept)) == MPI_SUCCESS) {
        kept_sizes |= (uint64_t)bytes;
        lifetime_at_end(broken_free_kept);
    }
    amount->type = *kept;
    pthread_mutex_unlock(&mutex);
    return code;
}
