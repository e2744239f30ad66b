/* A flow is the engine's state for one peer: what waits to go out, handles and credit. */
#ifndef ACCRUE_ENGINE_FLOW_H
#define ACCRUE_ENGINE_FLOW_H

#include "engine/packet.h"
#include "engine/progress.h"
#include "engine/transfer.h"
#include "util/base.h"

#include <stdbool.h>
#include <stdint.h>

/* A message that takes more than one packet has a handle, which its sender chooses. */
struct outgoing_slot {
    struct send *send;
    uint32_t next_free;
    bool is_unanswered; /* a held send has ended, and its grant has yet to come */
};

struct grant {
    uint32_t handle;
    int64_t bytes;
};

struct flow {
    struct peer *peer;
    struct flow *next;
    struct pending_work work; /* scheduled while anything waits for room */
    struct list starting;     /* sends whose envelopes have yet to go, in order */
    struct list streaming;    /* sends that may send more data */

    int64_t credit_spent; /* by this process, and not yet returned */
    int64_t credit_owed;  /* to the peer */
    bool credit_due;
    bool goodbye_due, goodbye_said;

    struct grant *grants; /* waiting for room */
    uint32_t grants_sent, grants_count;

    struct outgoing_slot *outgoing;
    uint32_t outgoing_count, first_free; /* none is free when they are equal */
    struct inbound **incoming;
    uint32_t incoming_count;

    /* For an unattended peer. */
    struct list settling[LANES]; /* sends whose last packet, on that lane, has not gone */
    uint64_t gone;
    int64_t still_since;                      /* when `gone` last changed, or 0 */
    int64_t let_go;                           /* bytes that have not gone since */
    int64_t unanswered;                       /* of `outgoing` */
    int64_t booked;                           /* bytes, by non-blocking receives */
    int64_t awaits, said_awaits, peer_awaits; /* the word for that, each way */
};

struct flow *flow_create(struct peer *peer);

/* NULL if the peer has failed. */
static inline struct flow *flow_of(struct peer *peer)
{
    if (unlikely(peer->failure))
        return NULL;
    return likely(peer->flow) ? peer->flow : flow_create(peer);
}

static inline bool flow_has_sends(const struct flow *flow)
{
    return !list_is_empty(&flow->starting) || !list_is_empty(&flow->streaming);
}

static inline bool flow_is_settled(const struct flow *flow)
{
    return list_is_empty(&flow->settling[LANE_PROMPT]) && list_is_empty(&flow->settling[LANE_HELD]);
}

/* Both fail the peer when they return false. */
bool flow_add_outgoing(struct flow *flow, struct send *send, uint32_t *handle);
bool flow_add_incoming(struct flow *flow, struct inbound *message, uint32_t handle);
void flow_remove_outgoing(struct flow *flow, uint32_t handle);

/* These send at once if they can, and else when there is room. */
void flow_flush(struct flow *flow); /* whatever is due */
void flow_grant(struct flow *flow, uint32_t handle, int64_t bytes);
void flow_return_credit(struct flow *flow, int64_t bytes, int64_t batch);

/* Says goodbye to every peer, or to those of one transport. Until they have PARTED, make progress
   and call it again. */
enum parting { PARTED, PARTING, PARTING_WITH_DATA };
enum parting flows_disconnect(const struct transport *only);

void flow_on_failure(struct peer *peer);
void flows_free(void);

/* ---- Regions: memory from Accrue_Alloc_shared, which the node's ranks read in place ---- */

/* A place in one process's part of a region, in terms that another process can use. */
struct region_address {
    uint64_t region;
    int64_t offset;
};

/* Both under the lock. A process can read any of its own memory, in a region or not. */

/* False unless `reader` can read this process's block in place. */
bool region_locate(const char *block, int64_t bytes, uint64_t reader,
                   struct region_address *address);

/* NULL unless the bytes lie wholly in `owner`'s part of a region. */
const char *region_resolve(const struct region_address *address, int64_t bytes, uint64_t owner);

/* ---- What sends and receives do with packets and failures, under the lock ---- */

/* Sends one packet of one of the flow's sends. False if there is no room. */
bool send_step(struct flow *flow);
void send_on_grant(struct flow *flow, const struct header *header);
void sends_fail(struct flow *flow);
void send_finish(struct send *send);

void receive_on_start(struct flow *flow, struct channel *channel, const struct header *header,
                      const char *payload, int64_t bytes);
void receive_on_data(struct flow *flow, const struct header *header, const char *payload,
                     int64_t bytes);
void receives_fail(struct flow *flow);

/* Drop a message whose channel is closed, and those that nobody received when it closes. */
void receive_on_stray(struct flow *flow, const struct header *header);
void receives_close(struct channel *channel);

/* Reports the unmatched messages that are due. True if one is still to be reported. */
bool receives_report_unmatched(struct channel *channel, int64_t now);

/* The receives that are not done, by `link`. */
extern struct list unfinished_receives;

/* How much of its message a receive should ask for now. Tracks stalls. */
int64_t receive_grant_limit(struct receive *receive);
void stall_on_probe(struct flow *flow, const struct header *header);

/* ---- The progress rule for unattended peers ---- */

/* Whether MPI is sure to take a message with no further help. */
bool unattended_takes_at_once(const struct peer *peer, int64_t bytes);

/* Finishes the send, whose packets have all been posted, when they have gone. */
void unattended_settle(struct send *send, enum lane lane);

/* For each pass of a flow's work. */
void unattended_run(struct flow *flow);

/* Whenever a receive starts, moves or finishes, on a channel that has such peers. */
void unattended_book(struct receive *receive);

#endif
