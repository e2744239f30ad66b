/* The two ways that an operation can go. Called without the lock. */
#ifndef ACCRUE_P2P_ROUTES_H
#define ACCRUE_P2P_ROUTES_H

#include "host/host.h"
#include "p2p/operation.h"

#include <accrue.h>

/* Carry the operation out, and raise any error in the name of `call`. */
int engine_route_run(struct operation *operation, const char *call, MPI_Status *status);
int host_route_run(struct operation *operation, const char *call, MPI_Status *status);

/* Take a kept operation over, also when they fail, and raise likewise. */
int engine_route_start(struct operation *operation, const char *call, Accrue_Request *request);
int host_route_start(struct operation *operation, const char *call, Accrue_Request *request);

/* For a checked send of one block, which needs nothing kept but MPI's own request. */
int host_route_start_plain_send(const struct half *half, MPI_Comm comm, const char *call,
                                Accrue_Request *request);

/* Non-blocking host-route receives that have not finished. Under the lock. */
extern int64_t host_route_pending;

/* The least buffer that is streamed into. Streaming makes the sender push what the receiver could
   have pulled, which costs dearly if the sender is busy. In a Sendrecv it seldom is. */
static inline int64_t host_route_stream_min(bool is_sendrecv)
{
    return is_sendrecv ? settings.stream_min : settings.stream_recv_min;
}

/* Whether a guard page could fail to stop a message from `source` that is too long. */
static inline bool overruns_from(const struct communicator *communicator, int source)
{
    return host.overruns_from_self && communicator->self != MPI_UNDEFINED &&
           (source == communicator->self || source == MPI_ANY_SOURCE);
}

/* Describes a host MPI's error in receiving into `capacity` bytes, and gives its class. */
int host_route_error(int code, int source, int tag, int64_t capacity);

#endif
