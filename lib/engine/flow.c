/* The engine's state for one peer. */
#include "engine/flow.h"

#include <stdlib.h>

static struct flow *flows;
static const char HAS_LEFT[] = "it has called MPI_Finalize";

static bool send_control(struct flow *flow, enum packet_kind kind, uint32_t handle, int64_t value)
{
    return packet_post_header(
        flow->peer, (struct header){.kind = (uint8_t)kind, .handle = handle, .value = value});
}

/* True if nothing is left. */
OUT_OF_LINE static bool flush_control(struct flow *flow)
{
    for (; flow->grants_sent < flow->grants_count; flow->grants_sent++) {
        const struct grant *grant = &flow->grants[flow->grants_sent];
        if (!send_control(flow, PACKET_GRANT, grant->handle, grant->bytes))
            return false;
    }
    flow->grants_sent = flow->grants_count = 0;
    if (flow->credit_due && send_control(flow, PACKET_CREDIT, 0, flow->credit_owed)) {
        flow->credit_owed = 0;
        flow->credit_due = false;
    }
    if (unlikely(flow->awaits != flow->said_awaits) &&
        send_control(flow, PACKET_AWAY, 0, flow->awaits))
        flow->said_awaits = flow->awaits;
    if (unlikely(flow->goodbye_due) && !flow->credit_due &&
        send_control(flow, PACKET_GOODBYE, 0, 0)) {
        flow->goodbye_due = false;
        flow->goodbye_said = true;
        if (flow->peer->has_left)
            peer_fail(flow->peer, HAS_LEFT);
    }
    return !flow->credit_due && !flow->goodbye_due && flow->awaits == flow->said_awaits;
}

/* One packet of data a pass, so that sending and receiving interleave. */
static bool flow_run(struct pending_work *work)
{
    struct flow *flow = container_of(work, struct flow, work);
    if (unlikely(flow->peer->failure)) {
        work_cancel(work);
        sends_fail(flow);
        receives_fail(flow);
        return true;
    }
    if (!flush_control(flow))
        return false;
    if (flow->peer->is_unattended)
        unattended_run(flow);
    const bool moved = flow_has_sends(flow) ? send_step(flow) : flow_is_settled(flow);
    if (!flow_has_sends(flow) && flow_is_settled(flow) && flush_control(flow) &&
        !flow->peer->failure)
        work_cancel(work);
    return moved;
}

/* Arrays double when their length reaches a power of two, so none needs a capacity. */
static void *grow(struct flow *flow, void *array, uint32_t count, size_t item)
{
    enum { FIRST = 8 };
    if (array && (count < FIRST || (count & (count - 1)) != 0))
        return array;
    void *grown = count <= INT32_MAX ? reallocarray(array, count ? 2 * count : FIRST, item) : NULL;
    if (!grown)
        peer_fail(flow->peer, "no memory to track its messages");
    return grown;
}

OUT_OF_LINE struct flow *flow_create(struct peer *peer)
{
    struct flow *flow = calloc(1, sizeof *flow);
    if (!flow) {
        peer_fail(peer, "no memory to track its messages");
        return NULL;
    }
    flow->peer = peer;
    flow->next = flows;
    work_init(&flow->work, flow_run);
    list_init(&flow->starting);
    list_init(&flow->streaming);
    list_init(&flow->settling[LANE_PROMPT]);
    list_init(&flow->settling[LANE_HELD]);
    flows = peer->flow = flow;
    return flow;
}

bool flow_add_outgoing(struct flow *flow, struct send *send, uint32_t *handle)
{
    if (flow->first_free == flow->outgoing_count) {
        struct outgoing_slot *slots =
            grow(flow, flow->outgoing, flow->outgoing_count, sizeof *slots);
        if (!slots)
            return false;
        flow->outgoing = slots;
        slots[flow->first_free] = (struct outgoing_slot){.next_free = ++flow->outgoing_count};
    }
    *handle = flow->first_free;
    flow->first_free = flow->outgoing[*handle].next_free;
    flow->outgoing[*handle].send = send;
    return true;
}

void flow_remove_outgoing(struct flow *flow, uint32_t handle)
{
    flow->outgoing[handle] = (struct outgoing_slot){.next_free = flow->first_free};
    flow->first_free = handle;
}

bool flow_add_incoming(struct flow *flow, struct inbound *message, uint32_t handle)
{
    /* Handles are given in rising order, but envelopes for a freed channel never get here. */
    enum { MAX_GAP = 1 << 20 };
    if (handle < flow->incoming_count ? flow->incoming[handle] != NULL
                                      : handle - flow->incoming_count > MAX_GAP) {
        packet_refuse(flow->peer);
        return false;
    }
    while (flow->incoming_count <= handle) {
        struct inbound **slots =
            grow(flow, (void *)flow->incoming, flow->incoming_count, sizeof(struct inbound *));
        if (!slots)
            return false;
        flow->incoming = slots;
        slots[flow->incoming_count++] = NULL;
    }
    flow->incoming[handle] = message;
    return true;
}

OUT_OF_LINE void flow_grant(struct flow *flow, uint32_t handle, int64_t bytes)
{
    if (flow->grants_count == 0 && send_control(flow, PACKET_GRANT, handle, bytes))
        return;
    struct grant *grants = grow(flow, flow->grants, flow->grants_count, sizeof *grants);
    if (!grants)
        return;
    flow->grants = grants;
    grants[flow->grants_count++] = (struct grant){handle, bytes};
    work_schedule(&flow->work);
}

void flow_flush(struct flow *flow)
{
    if (!flush_control(flow))
        work_schedule(&flow->work);
}

void flow_return_credit(struct flow *flow, int64_t bytes, int64_t batch)
{
    flow->credit_owed += bytes;
    if (likely(flow->credit_owed < batch))
        return;
    flow->credit_due = true;
    flow_flush(flow);
}

static void flow_on_credit(struct flow *flow, const struct header *header)
{
    if (header->value < 0 || header->value > flow->credit_spent)
        packet_refuse(flow->peer);
    else
        flow->credit_spent -= header->value;
}

/* What is in an inbox stays there, but a network may lose what was sent before a connection closed.
   There the answer to a goodbye shows that everything before it has arrived. */
static void flow_on_goodbye(struct flow *flow)
{
    flow->peer->has_left = true;
    flow->goodbye_due =
        !flow->goodbye_said && !flow->peer->transport->shares_memory && !flow->peer->is_foreign;
    if (flow->goodbye_due)
        work_schedule(&flow->work);
    else
        peer_fail(flow->peer, HAS_LEFT);
}

/* A goodbye would overtake held packets, so it waits for their answers. */
enum parting flows_disconnect(const struct transport *only)
{
    int64_t parting = PARTED;
    for (struct peer *peer = all_peers; peer; peer = peer->next) {
        const bool is_meant = peer->process != this_process && (!only || peer->transport == only);
        struct flow *flow = is_meant ? flow_of(peer) : NULL;
        if (!flow)
            continue;
        flow->goodbye_due |= !flow->goodbye_said && flow->unanswered == 0;
        if (!flush_control(flow) || !peer->transport->shares_memory)
            parting = max64(parting, PARTING);
        if (peer->transport == &mpi_transport &&
            (flow->unanswered > 0 || mpi_tally(peer, LANE_PROMPT).gone + flow->goodbye_said <
                                         mpi_tally(peer, LANE_PROMPT).sent))
            parting = PARTING_WITH_DATA;
    }
    return (enum parting)parting;
}

/* A failure can be found in the middle of a transfer, so the clean-up waits for the next pass. */
void flow_on_failure(struct peer *peer)
{
    struct flow *flow = peer->flow ? peer->flow : flow_create(peer);
    if (flow)
        work_schedule(&flow->work);
}

void flows_free(void)
{
    while (flows) {
        struct flow *flow = flows;
        flows = flow->next;
        work_cancel(&flow->work);
        free(flow->grants);
        free(flow->outgoing);
        free((void *)flow->incoming);
        free(flow);
    }
}

/* ---- Where every packet enters the engine ---- */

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
    case PACKET_AWAY:
        flow->peer_awaits = min64(header->value, INT64_MAX / 4);
        break;
    default:
        packet_refuse(peer);
    }
}
