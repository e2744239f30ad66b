/* The collectives that set-up uses, called without the lock.
 *
 * They wait by testing and yielding. A blocking collective spins, and takes tens of milliseconds
 * when ranks outnumber cores. */
#ifndef ACCRUE_HOST_COLLECTIVE_H
#define ACCRUE_HOST_COLLECTIVE_H

#include "host/host.h"

#include <stddef.h>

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

#endif
