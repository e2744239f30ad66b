/* What Accrue knows about one of the user's communicators, kept as an attribute of it. */
#ifndef ACCRUE_ENGINE_COMMUNICATOR_H
#define ACCRUE_ENGINE_COMMUNICATOR_H

#include "util/list.h"

#include <mpi.h>
#include <stdatomic.h>

/* Counted, so that requests and halos outlive MPI_Comm_free. Used without the lock. */
struct communicator {
    _Atomic(MPI_Comm) handle; /* MPI_COMM_NULL once it is freed */
    atomic_int references;
    int peer_count; /* the ranks that a send can name */
    int self;       /* the one that is this process, if any */
    int tag_max;
    bool is_inter;
    bool was_fatal;          /* its error handler, when it was freed */
    struct team *team;       /* made for its first channel */
    struct channel *channel; /* if it came from Accrue_Comm_dup */
    struct list link;
};

/* Starts the library if need be. The result is borrowed: it is valid as long as `comm` is. */
int communicator_get(MPI_Comm comm, struct communicator **communicator);

/* The same, but leaves a bad setting for a collective caller to report on every rank. */
int communicator_attach(MPI_Comm comm, struct communicator **communicator);

void communicator_retain(struct communicator *communicator);
void communicator_release(struct communicator *communicator);

/* error_raise, even if the user has freed it. */
int communicator_raise(const struct communicator *communicator, const char *call, int code);

#endif
