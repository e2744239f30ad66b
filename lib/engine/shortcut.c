/* Shortcuts for a message that fits in one packet. */
#include "engine/shortcut.h"

#include "engine/protocol.h"
#include "transport/chaos.h"
#include "transport/shm.h"
#include "util/stats.h"

/* A few microseconds. Nothing else is served meanwhile. */
enum { PEEK_SPINS = 256 };

char *shortcut_claim(struct channel *channel, int rank, const char *block, int64_t bytes)
{
    struct peer *peer = channel_peer(channel, rank);
    struct region_address address;
    const struct flow *flow = peer->flow;
    if (unlikely(!flow || !list_is_empty(&flow->queue) || bytes > channel->push_limit ||
                 bytes > channel_chunk(channel, peer) || !flow_has_credit(flow, channel, bytes) ||
                 peer_borrows(peer, bytes) ||
                 can_be_read_in_place(channel, peer, block, bytes, &address)))
        return NULL;
    return peer_claim(peer, bytes);
}

void shortcut_commit(struct channel *channel, int rank, int tag, int64_t bytes)
{
    struct peer *peer = channel->directory->peers[rank];
    const struct header header = start_header(channel, START_PUSHED, tag, bytes);
    peer_commit(peer, &header, bytes);
    peer->flow->credit_spent += bytes + MESSAGE_COST;
}

const char *shortcut_peek(struct channel *channel, int rank, int tag, int64_t *bytes)
{
    struct peer *peer = channel_peer(channel, rank);
    if (unlikely(!peer->transport->shares_memory || !peer->flow || peer->failure ||
                 !matcher_is_idle(&channel->matcher) || chaos_is_on()))
        return NULL;
    struct sighting next;
    if (!shm_peek(peer, engine_may_spin() ? PEEK_SPINS : 0, *bytes, &next))
        return NULL;
    const struct header *header = next.header;
    if (unlikely(header->kind != PACKET_START || header->flags != START_PUSHED ||
                 header->channel != channel->id || header->rank != rank || header->tag != tag ||
                 header->value != next.bytes || next.bytes > *bytes))
        return NULL;
    *bytes = next.bytes;
    return next.payload;
}

void shortcut_pop(struct channel *channel, int rank, int64_t bytes)
{
    struct peer *peer = channel->directory->peers[rank];
    shm_pop(peer, bytes);
    stats_count(STAT_eager_messages, bytes);
    flow_return_credit(peer->flow, bytes + MESSAGE_COST, channel->credit / 4);
}
