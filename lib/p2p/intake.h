/* An intake is the receiving half of a host-route operation: where the host MPI puts the message,
 * and how it gets from there into the user's array. Called without the lock. */
#ifndef ACCRUE_P2P_INTAKE_H
#define ACCRUE_P2P_INTAKE_H

#include "p2p/operation.h"
#include "p2p/staging.h"
#include "p2p/ucx_hook.h"
#include "util/stats.h"

/* A message up to this long comes in one piece, without waiting for its sender. */
enum { ONE_FRAGMENT = 8000 };

struct intake {
    char *area; /* takes `sink.capacity` bytes */
    struct sink sink;
    struct staging staging;
    bool is_tapped;         /* the hook is asked for the message */
    bool streams;           /* and reduces it, rather than copy it to the area */
    enum statistic outcome; /* if nothing is streamed */
    struct tap tap;
    _Atomic int64_t tapped; /* bytes that the tap has seen */
    struct stretch *missed; /* pieces that it had to leave in the area */
    bool lost;              /* and one that it had no memory to note */
};

/* `blocking`: inside its own call. `by_request`: it will need MPI_Irecv. */
int intake_open(struct intake *intake, struct operation *operation, bool blocking, bool by_request);

/* Reduces what was not streamed of a message of `bytes`, and frees the area. A negative length, for
   a receive that failed, only frees. MPI_ERR_TRUNCATE is left to the caller. */
int intake_finish(struct intake *intake, int64_t bytes);

#endif
