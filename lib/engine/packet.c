/* Where every packet enters the engine. */
#include "engine/packet.h"

#include "engine/engine.h"
#include "engine/flow.h"
#include "engine/protocol.h"

static void arrive_on_channel(struct flow *flow, const struct header *header, const char *payload,
                              int64_t bytes)
{
    struct channel *channel = channel_find(header->channel);
    if (unlikely(!channel)) {
        if (header->kind == PACKET_START)
            receive_on_stray(flow, header);
        return;
    }
    /* Looking the rank up also opens the way back, for grants. */
    if (unlikely(header->rank < 0 || header->rank >= channel->team->size ||
                 channel_peer(channel, header->rank) != flow->peer))
        packet_refuse(flow->peer);
    else if (header->kind == PACKET_START)
        receive_on_start(flow, channel, header, payload, bytes);
    else if (channel->service)
        channel->service->arrive(channel->service, flow->peer, header, payload, bytes);
}

FLATTEN void packet_arrive(struct peer *peer, const struct header *header, const char *payload,
                           int64_t bytes)
{
    struct flow *flow = flow_of(peer);
    if (unlikely(!flow))
        return;
    switch (header->kind) {
    case PACKET_START:
    case PACKET_SERVICE:
        arrive_on_channel(flow, header, payload, bytes);
        break;
    case PACKET_DATA:
        receive_on_data(flow, header, payload, bytes);
        break;
    case PACKET_GRANT:
        send_on_grant(flow, header);
        break;
    case PACKET_CREDIT:
        flow_on_credit(flow, header);
        break;
    case PACKET_GOODBYE:
        flow_on_goodbye(flow);
        break;
    case PACKET_FINALE:
        engine_finale_rounds |= header->value;
        break;
    case PACKET_PROBE:
        stall_on_probe(flow, header);
        break;
    default:
        packet_refuse(peer);
    }
}
