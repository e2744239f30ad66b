/* A flow is the engine's state for one peer: what waits to go out, handles and credit. */
#ifndef ACCRUE_ENGINE_FLOW_H
#define ACCRUE_ENGINE_FLOW_H

#include "engine/packet.h"
#include "engine/progress.h"
#include "util/base.h"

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
    struct chore chore;    /* scheduled while anything waits for room */
    struct list starting;  /* sends whose envelopes have yet to go, in order */
    struct list streaming; /* sends that may send more data */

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

void flow_on_credit(struct flow *flow, const struct header *header);
void flow_on_goodbye(struct flow *flow);

/* Says goodbye to every peer. True once nothing that was sent could be lost by stopping; until
   then, make progress and call it again. */
bool flows_take_leave(void);

void flow_on_failure(struct peer *peer);
void flows_free(void);

#endif
