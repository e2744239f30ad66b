/* What sends and receives do with packets and failures. Inside the engine, under the lock. */
#ifndef ACCRUE_ENGINE_PROTOCOL_H
#define ACCRUE_ENGINE_PROTOCOL_H

#include "engine/flow.h"
#include "engine/region.h"
#include "engine/transfer.h"

static inline int64_t channel_chunk(const struct channel *channel, const struct peer *peer)
{
    const int64_t chosen = channel->settings.chunk_size;
    return chosen ? min64(chosen, peer->max_payload) : peer->best_payload;
}

static inline bool flow_has_credit(const struct flow *flow, const struct channel *channel,
                                   int64_t push)
{
    return flow->credit_spent + push + MESSAGE_COST <= channel->credit;
}

/* `block` may be NULL. */
static inline bool can_be_read_in_place(const struct channel *channel, const struct peer *reader,
                                        const char *block, int64_t bytes,
                                        struct region_address *address)
{
    return bytes >= channel->settings.direct_min && block && reader->transport->shares_memory &&
           region_locate(block, bytes, reader->process, address);
}

static inline struct header start_header(const struct channel *channel, uint8_t flags, int tag,
                                         int64_t bytes)
{
    return (struct header){.kind = PACKET_START,
                           .flags = flags,
                           .spare = flags == START_PUSHED && bytes <= channel->push_limit,
                           .rank = channel->team->rank,
                           .channel = channel->id,
                           .tag = tag,
                           .value = bytes};
}

/* Sends one packet of the first send in the flow's queue. False if there is no room. */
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
int64_t receive_appetite(struct receive *receive);
void stall_on_probe(struct flow *flow, const struct header *header);

#endif
