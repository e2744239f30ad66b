/* The collectives that set-up uses, called without the lock.
 *
 * They wait by testing and yielding. A blocking collective spins, and takes tens of milliseconds
 * when ranks outnumber cores. */
#ifndef ACCRUE_HOST_COLLECTIVE_H
#define ACCRUE_HOST_COLLECTIVE_H

#include "host/host.h"

#include "util/base.h"

#include <limits.h>
#include <stddef.h>

/* MPI_Wait that gives way to other ranks. */
int host_wait(MPI_Request *request);

int collective_barrier(MPI_Comm comm);
int collective_broadcast(void *data, size_t bytes, int root, MPI_Comm comm);
int collective_allgather(const void *mine, void *all, size_t bytes, MPI_Comm comm);
int collective_allreduce(void *values, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm);

/* Gives every rank the class and text of the lowest rank whose `code` is an error. */
int collective_share_error(int code, MPI_Comm comm);

/* The same, in a form that shows a static analyser that this rank's own failure is never lost. */
static inline int collective_agree(int code, MPI_Comm comm)
{
    const int agreed = collective_share_error(code, comm);
    return agreed != MPI_SUCCESS ? agreed : code;
}

static inline int collective_agree_allocated(const void *memory, const char *what, MPI_Comm comm)
{
    return collective_agree(memory ? MPI_SUCCESS : error_no_memory(what), comm);
}

/* The ranks of `comm` on this node, as a communicator that returns errors. */
int collective_split_node(MPI_Comm comm, MPI_Comm *node);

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

/* `bytes` of MPI_PACKED, then a gap and one more. */
int amount_init_with_gap(struct amount *amount, int64_t bytes);

static inline void amount_clear(struct amount *amount)
{
    if (unlikely(amount->owns_type))
        MPI_Type_free(&amount->type);
}

/* The length of a message that was received as MPI_PACKED. It gives MPI's own code. */
int host_get_bytes(const MPI_Status *status, MPI_Count *bytes);

#endif
