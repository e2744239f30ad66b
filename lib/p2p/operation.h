/* An operation is one point-to-point call: a send, a receive or both, on the engine or through the
 * host MPI. Everything here is called without the lock. */
#ifndef ACCRUE_P2P_OPERATION_H
#define ACCRUE_P2P_OPERATION_H

#include "engine/transfer.h"
#include "p2p/intake.h"
#include "util/pool.h"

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
    struct offer *offer;

    struct staging staging; /* not opened for a message that is stored in place */
    struct intake intake;
    bool is_counted; /* among the pending receives */
    bool has_slack;  /* it asks for a byte more, which shows a message that is too long */
};

/* A call's arguments, checked. They hold references to their layouts. */
struct arguments {
    struct communicator *communicator;
    MPI_Comm comm;
    bool has_receive;          /* in the call, if only from MPI_PROC_NULL */
    bool sends, receives;      /* to or from a real rank */
    struct half send, receive; /* with MPI_IN_PLACE resolved */
    struct view send_view, receive_view;
    struct reducer reducer;
};

struct operation {
    struct Accrue_Request_s request;
    struct arguments given;
    bool raised; /* MPI has raised its error, so the handler must not run again */
    struct sink_part target;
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

/* The fast path: a whole blocking call on the host route, if its messages are short blocks and no
   other thread is about. Else false, and nothing was done. If MPI raised the error, `*raised`. */
bool host_route_at_once(const struct arguments *given, MPI_Status *status, int *code, bool *raised);

/* Once the request is complete: each fills `status` if the operation receives, and describes any
   error. */
int engine_route_finish(const struct operation *operation, MPI_Status *status);
int host_route_finish(struct operation *operation, MPI_Status *status);

/* The `finish` of their requests. */
int operation_finish(struct Accrue_Request_s *request, const char *call, MPI_Status *status);

#endif
