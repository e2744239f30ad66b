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

/* Both fail the peer when they return false. */
bool flow_add_outgoing(struct flow *flow, struct send *send, uint32_t *handle);
bool flow_add_incoming(struct flow *flow, struct inbound *message, uint32_t handle);
void flow_remove_outgoing(struct flow *flow, uint32_t handle);

/* These send at once if they can, and else when there is room. */
void flow_grant(struct flow *flow, uint32_t handle, int64_t bytes);
void flow_return_credit(struct flow *flow, int64_t bytes, int64_t batch);

/* Says goodbye to every peer. True once nothing that was sent could be lost by stopping; until
   then, make progress and call it again. */
bool flows_disconnect(void);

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

#endif
