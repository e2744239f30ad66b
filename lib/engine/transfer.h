/* Sends and receives: a source or a sink, joined to a peer. Under the lock. */
#ifndef ACCRUE_ENGINE_TRANSFER_H
#define ACCRUE_ENGINE_TRANSFER_H

#include "data/sink.h"
#include "data/source.h"
#include "engine/channel.h"
#include "engine/match.h"
#include "engine/progress.h"
#include "engine/request.h"

/* The caller fills in the first group, and keeps the struct in place until `done`. */
struct send {
    struct source source;
    int rank, tag;
    bool stable; /* the views stay unchanged until done, so they may be read in place */

    bool done;
    int error;

    struct channel *channel;
    struct Accrue_Request_s *request;
    struct peer *peer;
    struct list link; /* in one of its flow's queues */
    struct zcopy zcopy;
    int64_t allowed; /* bytes that may go; -1 until there is credit or a grant */
    int64_t cost;    /* the credit that it spent */
    uint32_t handle;
    bool started, has_handle, direct;
    bool given_up; /* no more of it goes */

    struct list settling; /* the rest is for an unattended peer */
    uint64_t last_packet;
    bool is_let_go;
};

struct receive {
    struct sink sink;
    int rank, tag;              /* may be wildcards; the message's once matched */
    bool exact;                 /* a shorter message is an error too */
    bool no_flow_control;       /* takes the whole message whatever the limit, and spills it */
    const struct send *blocker; /* otherwise: the send that the limit follows, or NULL */

    bool matched;
    bool arrived;  /* all data is applied or spilled, or there is an error */
    bool done;     /* all data is applied, or there is an error */
    int64_t bytes; /* the message's length, once matched */
    int error;     /* a message of the wrong length is consumed, and none of it applied */

    struct channel *channel;
    struct Accrue_Request_s *request;
    struct list link; /* among all that are not done */
    struct posting posting;
    struct inbound message;
    struct pending_work work;
    const struct peer *failed_peer;
    struct stall {
        int64_t since, at; /* when `sink.applied` last moved, and to what */
        int64_t next_probe;
        int64_t first_probe; /* the number of the first that counts */
        int cycles;          /* probes that have come back */
    } stall;
    struct booking {       /* what it has asked for from an unattended peer */
        struct peer *peer; /* or NULL for any */
        int64_t rooms[LANES], bytes;
    } booking;
};

/* For a receive whose sink is ready. The caller may then change the first group. */
static inline void receive_init(struct receive *receive, int rank, int tag)
{
    receive->rank = rank;
    receive->tag = tag;
    receive->blocker = NULL;
    receive->exact = receive->no_flow_control = receive->matched = receive->arrived =
        receive->done = false;
    receive->error = MPI_SUCCESS;
    receive->failed_peer = NULL;
}

/* Instead of receive_start, in a call that is going to wait: the fast path. It looks for a moment
   whether the next packet is the whole message, and if so reduces it where it lies. */
bool receive_at_once(struct receive *receive, struct channel *channel);

/* Instead of receive_start, for a message from this process's own `source`, which must be apart
   from the sink or have a snapshot. False if it must wait for a user's call. */
bool receive_from_source(struct receive *receive, struct source *source);

/* Each adds one to request->pending, and takes it off when done, which may be at once. A send
   moves what it can before it returns, and looks for arrivals only when it is out of credit. */
void send_start(struct send *send, struct channel *channel, struct Accrue_Request_s *request);
void receive_start(struct receive *receive, struct channel *channel,
                   struct Accrue_Request_s *request);

/* Raises the sink's limit, before or after the match. It must reach capacity in the end, or the
   receive is never done. Lower `sink.limit` directly, before receive_start. */
void receive_open(struct receive *receive, int64_t limit);

/* MPI_SUCCESS, or error_set with the cause. They need no lock once the transfer is done. */
int send_result(const struct send *send);
int receive_result(const struct receive *receive);

#endif
