/* Ways round what the host MPI cannot be asked for directly. Called without the lock. */
#ifndef ACCRUE_P2P_HOST_MPI_H
#define ACCRUE_P2P_HOST_MPI_H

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

/* These MPICHs raise a request's error, such as truncation, on MPI_COMM_WORLD, and so end a job
   that asked its own communicator to return errors. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
enum { HOST_RAISES_ON_WORLD = true };
#else
enum { HOST_RAISES_ON_WORLD = false };
#endif

/* Open MPI yields by itself when ranks outnumber cores, and before 5.0 only its blocking receive
   reaches the UCX hook. Its single-copy transfers write a message that is too long past the end of
   the receive buffer (seen in 4.1 and 5.0). */
#ifdef OPEN_MPI
enum { HOST_STREAMS_BEST_BLOCKING = true, HOST_OVERRUNS = true };
#else
enum { HOST_STREAMS_BEST_BLOCKING = false, HOST_OVERRUNS = false };
#endif

/* MPI_COMM_WORLD returns errors while any thread is between +1 and -1. */
void world_returns_errors(int change);

#endif
