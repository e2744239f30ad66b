/* An operation is one point-to-point call: a send, a receive or both, on the engine or through the
 * host MPI. Everything here is called without the lock. */
#ifndef ACCRUE_P2P_OPERATION_H
#define ACCRUE_P2P_OPERATION_H

#include "engine/transfer.h"
#include "util/pool.h"
#include "util/stats.h"

/* One direction as the user gave it, with the names that errors call its parts. */
struct half {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int rank, tag;
    const struct half_names {
        const char *view[3];
        const char *rank, *tag;
    } * names;
};

/* Takes a message of the host MPI's in pieces, by stepping between that MPI and UCX. */
struct receive_hook {
    const char *area; /* the receive that names this buffer is the one to divert */

    /* Gets each piece instead of the area, whatever the message's length: on any thread, under
       MPI's lock, in any order, perhaps before the receive call returns. */
    void (*take)(struct receive_hook *hook, int64_t offset, const char *data, int64_t bytes);

    bool diverted; /* UCX was given the receive */
};

/* Brackets the MPI call that posts the receive. If that MPI does not hand it to UCX on this thread,
   the hook gets nothing and the message lands in the area. */
#ifdef HAVE_UCX
void receive_hook_set(struct receive_hook *hook);
#else
#define receive_hook_set(hook) ((void)0)
#endif

/* A staging area holds a whole message for the host MPI. A long one is reserved, but not touched.
 */
struct staging {
    char *area; /* NULL until it is opened */
    char *block;
    struct pool *pool;
};

int staging_open(struct staging *staging, int64_t bytes);
void staging_close(const struct staging *staging);

/* Opens one for the host to receive `bytes` into, and says what to ask it for. A message that is
   too long then harms nothing else, even if it is `from_self`. */
int staging_open_to_receive(struct staging *staging, int64_t bytes, bool from_self,
                            struct amount *amount);

enum { HOST_RECEIVE, HOST_SEND };

/* An operation's way through the host MPI. */
struct host_transfer {
    MPI_Request requests[2];
    MPI_Status status;
    int code;              /* MPI's first error */
    struct staging packed; /* a send that has gaps */

    struct sink sink;
    struct staging staging;
    enum statistic outcome; /* if nothing is streamed */
    struct receive_hook hook;
    _Atomic int64_t hooked_bytes;
    struct missed_piece *missed; /* those that the hook had to leave in the area */
    bool lost;                   /* and one that it had no memory to note */
    bool is_counted;             /* among the pending receives */
    bool is_hooked;              /* the hook is asked for the message */
    bool streams;                /* and reduces it, rather than copy it to the area */
    bool has_slack; /* it asks for a byte more, which shows a message that is too long */
};

struct operation {
    struct Accrue_Request_s request;
    struct communicator *communicator;
    MPI_Comm comm;
    bool has_receive;          /* in the call, if only from MPI_PROC_NULL */
    bool sends, receives;      /* to or from a real rank */
    bool raised;               /* MPI has raised its error, so the handler must not run again */
    struct half send, receive; /* with MPI_IN_PLACE resolved */
    struct view send_view;
    struct sink_part target;
    struct reducer reducer;
    enum view_overlap overlap;
    struct check *check; /* under ACCRUE_CHECK, if it outlives its call */
    union {
        struct {
            struct send send;
            struct receive receive;
        } engine;
        struct host_transfer host;
    };
};

/* Each starts the operation, which must then stay in place, and waits for it if it `blocks`. If the
   host's fails, nothing has been sent and there is nothing to finish. */
void engine_route_start(struct operation *operation, bool blocks);
int host_route_start(struct operation *operation, bool blocks);

/* Once the request is complete: each fills `status` if the operation receives, and describes any
   error. */
int engine_route_finish(const struct operation *operation, MPI_Status *status);
int host_route_finish(struct operation *operation, MPI_Status *status);

/* The `finish` of their requests. */
int operation_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status);

#endif
