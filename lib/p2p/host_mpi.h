/* Ways round what the host MPI cannot be asked for directly. Called without the lock. */
#ifndef ACCRUE_P2P_HOST_MPI_H
#define ACCRUE_P2P_HOST_MPI_H

#include "host/host.h"
#include "util/base.h"

#include <limits.h>
#include <mpi.h>
#include <stdbool.h>

/* A count and a type that MPI-3's calls take, for any number of elements. */
struct amount {
    int count;
    MPI_Datatype type;
    bool owns_type;
};

int amount_init_large(struct amount *amount, MPI_Count count, MPI_Datatype type);

static inline int amount_init(struct amount *amount, MPI_Count count, MPI_Datatype type)
{
    *amount = (struct amount){(int)count, type, false};
    return likely(count <= INT_MAX) ? MPI_SUCCESS : amount_init_large(amount, count, type);
}

static inline void amount_clear(struct amount *amount)
{
    if (unlikely(amount->owns_type))
        MPI_Type_free(&amount->type);
}

/* `bytes` of MPI_PACKED, then a gap and one more. The host does not overrun a buffer with a gap.
   The types for powers of two are kept. */
int amount_init_broken(struct amount *amount, int64_t bytes);

#endif
