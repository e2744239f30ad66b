/* The sending side: an envelope, the bytes that credit covers, then the bytes that are granted. */
#include "engine/flow.h"
#include "engine/progress.h"

/* A process reads its own messages in place from this length on. */
enum { OWN_DIRECT_MIN = 8 * KIB };

enum { CREDIT_PASSES = 64 };

/* It gets one grant, once all of it has arrived. */
static bool send_is_held(const struct send *send)
{
    return send->peer->is_unattended && send->started && send->cost == 0;
}

void send_finish(struct send *send)
{
    struct flow *flow = send->peer->flow;
    list_remove(&send->settling);
    if (send->has_handle && send_is_held(send)) {
        flow->outgoing[send->handle] = (struct outgoing_slot){.is_unanswered = true};
        flow->unanswered++;
    } else if (send->has_handle) {
        flow_remove_outgoing(flow, send->handle);
    }
    source_clear(&send->source);
    send->done = true;
    send->request->pending--;
    engine_active_count--;
}

/* Brings the send's state in line with what has happened to it. */
static void send_update(struct send *send)
{
    if (send->given_up || send->source.offset >= send->allowed)
        list_remove(&send->link);
    const bool all_gone = send->allowed == send->source.bytes && list_is_empty(&send->link);
    if (all_gone && send->peer->is_unattended && !send->given_up && !send->is_let_go)
        unattended_settle(send, send_is_held(send) ? LANE_HELD : LANE_PROMPT);
    else if ((all_gone || send->given_up) && send->zcopy.count == 0)
        send_finish(send);
    request_advance(send->request);
}

/* The connection has failed, or the receiver will never take the message. As in MPI, the second is
   no error for one that is short enough to have gone without a receive. */
static void send_give_up(struct send *send)
{
    const int64_t bytes = send->source.bytes;
    const bool is_broken = send->peer->failure && !send->peer->has_left;
    if (is_broken ||
        ((send->source.offset < bytes || send_is_held(send)) && bytes > send->channel->push_limit))
        send->error = MPI_ERR_OTHER;
    send->given_up = true;
    send_update(send);
}

static void send_update_or_give_up(struct send *send)
{
    if (unlikely(send->peer->failure))
        send_give_up(send);
    else
        send_update(send);
}

static void on_zcopy_done(struct zcopy *zcopy)
{
    send_update_or_give_up(container_of(zcopy, struct send, zcopy));
}

static int64_t next_chunk(const struct send *send, int64_t allowed)
{
    return min64(channel_chunk(send->channel, send->peer), allowed - send->source.offset);
}

static bool send_packet(struct send *send, const struct header *header, int64_t bytes)
{
    return packet_post(send->peer, header, &send->source, bytes,
                       send->stable ? &send->zcopy : NULL);
}

static struct header start_header(const struct send *send, uint8_t flags)
{
    const struct channel *channel = send->channel;
    const bool can_wait = flags == START_PUSHED && send->source.bytes <= channel->push_limit;
    return (struct header){.kind = PACKET_START,
                           .flags = (uint8_t)(flags | (can_wait ? HEADER_CAN_WAIT : 0)),
                           .rank = channel->team->rank,
                           .channel = channel->id,
                           .tag = send->tag,
                           .value = send->source.bytes};
}

static bool has_credit(const struct send *send, int64_t push)
{
    return send->peer->flow->credit_spent + push + MESSAGE_COST <= send->channel->credit;
}

static bool can_be_read_in_place(const struct send *send, struct region_address *address)
{
    const int64_t bytes = send->source.bytes;
    const bool is_own = send->peer->process == this_process;
    if (bytes < min64(send->channel->settings.direct_min, is_own ? OWN_DIRECT_MIN : INT64_MAX) ||
        !send->stable || !send->peer->transport->shares_memory)
        return false;
    const char *block = source_peek(&send->source, bytes);
    return block && region_locate(block, bytes, send->peer->process, address);
}

static bool give_handle(struct send *send, struct header *header)
{
    if (!send->has_handle)
        send->has_handle = flow_add_outgoing(send->peer->flow, send, &send->handle);
    header->handle = send->handle;
    return send->has_handle;
}

static bool send_envelope(struct send *send)
{
    struct region_address address;
    if (can_be_read_in_place(send, &address)) {
        struct header header = start_header(send, START_DIRECT);
        struct source source;
        source_init_block(&source, (const char *)&address, sizeof address);
        send->direct = give_handle(send, &header) &&
                       packet_post(send->peer, &header, &source, sizeof address, NULL);
        return send->direct;
    }
    /* Without credit the envelope still goes, so matching never waits for the receiver's memory. */
    const int64_t push = min64(send->source.bytes, send->channel->push_limit);
    const bool pushed =
        has_credit(send, push) && (push == send->source.bytes || !send->peer->is_unattended);
    const int64_t bytes = pushed ? next_chunk(send, push) : 0;
    struct header header = start_header(send, pushed ? START_PUSHED : 0);
    if (((!pushed || bytes < send->source.bytes) && !give_handle(send, &header)) ||
        !send_packet(send, &header, bytes))
        return false;
    if (pushed) {
        send->cost = push + MESSAGE_COST;
        send->peer->flow->credit_spent += send->cost;
        send->allowed = push;
    }
    if (send->peer->is_unattended)
        send->allowed = send->source.bytes;
    return true;
}

static bool send_data(struct send *send)
{
    struct header header = {
        .kind = PACKET_DATA, .handle = send->handle, .value = send->source.offset};
    if (send_is_held(send))
        header.flags =
            HEADER_HELD | (send->is_let_go || !send->request->blocks ? HEADER_FORCED : 0);
    return send_packet(send, &header, next_chunk(send, send->allowed));
}

/* Requests take turns, a packet each. The sends of one keep their order, in which a halo needs
 * them. */
static void flow_rotate(struct flow *flow, const struct Accrue_Request_s *request)
{
    struct list *streaming = &flow->streaming;
    if (container_of(streaming->prev, struct send, link)->request == request)
        return;
    while (container_of(streaming->next, struct send, link)->request == request) {
        struct list *link = streaming->next;
        list_remove(link);
        list_append(streaming, link);
    }
}

/* Envelopes go before data, so that a short message does not wait for a long one. */
bool send_step(struct flow *flow)
{
    const bool starts = !list_is_empty(&flow->starting);
    struct send *send =
        container_of((starts ? flow->starting : flow->streaming).next, struct send, link);
    if (starts) {
        if (!send_envelope(send))
            return false;
        send->started = true;
        list_remove(&send->link);
        list_append(&flow->streaming, &send->link);
    } else {
        if (!send_data(send))
            return false;
        flow_rotate(flow, send->request);
    }
    send_update_or_give_up(send);
    return true;
}

OUT_OF_LINE static void send_enqueue(struct send *send)
{
    send->done = send->started = send->has_handle = send->direct = send->given_up = false;
    send->is_let_go = false;
    list_init(&send->settling);
    send->cost = 0;
    send->zcopy = (struct zcopy){.done = on_zcopy_done};
    send->allowed = -1;
    send->request->pending++;
    engine_active_count++;
    helper_note_work();

    /* A process that only sends has had no reason to look for the credit that has come back. */
    const int64_t push = min64(send->source.bytes, send->channel->push_limit);
    for (int pass = 0; pass < CREDIT_PASSES && send->peer->flow && !has_credit(send, push); pass++)
        if (!transports_poll())
            break;

    struct flow *flow = flow_of(send->peer);
    if (unlikely(!flow)) {
        list_init(&send->link);
        send_give_up(send);
        return;
    }
    list_append(&flow->starting, &send->link);
    while (!list_is_empty(&send->link) && send_step(flow))
        continue;
    if (flow_has_sends(flow))
        work_schedule(&flow->work);
}

/* The fast path, for a message of one packet whose bookkeeping would cost more than its trip. The
   packet is the same, and overtakes no envelope, so the other side never knows. */
static bool send_at_once(struct send *send)
{
    struct peer *peer = send->peer;
    struct region_address address;
    const int64_t bytes = send->source.bytes;
    if (unlikely(!peer->flow || !list_is_empty(&peer->flow->starting) ||
                 bytes > send->channel->push_limit || bytes > channel_chunk(send->channel, peer) ||
                 !has_credit(send, bytes) || peer_takes_zcopy(peer, bytes) ||
                 (peer->is_unattended && !unattended_takes_at_once(peer, bytes)) ||
                 can_be_read_in_place(send, &address)))
        return false;
    const struct header header = start_header(send, START_PUSHED);
    if (unlikely(!packet_post(peer, &header, &send->source, bytes, NULL)))
        return false;
    peer->flow->credit_spent += bytes + MESSAGE_COST;
    send->done = true;
    if (unlikely(peer->failure) && !peer->has_left)
        send->error = MPI_ERR_OTHER;
    return true;
}

void send_start(struct send *send, struct channel *channel, struct Accrue_Request_s *request)
{
    send->error = MPI_SUCCESS;
    send->channel = channel;
    send->request = request;
    send->peer = channel_peer(channel, send->rank);
    if (unlikely(!send_at_once(send)))
        send_enqueue(send);
}

/* The packets of a message that was refused may still be held, so its handle is never used again.
 */
static void send_on_answer(struct flow *flow, struct outgoing_slot *slot, bool is_refused)
{
    struct send *send = slot->send;
    if (send && is_refused)
        send_give_up(send);
    else if (send && list_is_empty(&send->link))
        send_finish(send);
    if (!slot->is_unanswered) {
        packet_refuse(flow->peer);
        return;
    }
    flow->unanswered--;
    slot->is_unanswered = false;
    if (!is_refused)
        flow_remove_outgoing(flow, (uint32_t)(slot - flow->outgoing));
}

void send_on_grant(struct flow *flow, const struct header *header)
{
    struct outgoing_slot *slot =
        header->handle < flow->outgoing_count ? &flow->outgoing[header->handle] : NULL;
    struct send *send = slot ? slot->send : NULL;
    if (slot && flow->peer->is_unattended) {
        send_on_answer(flow, slot, header->value == GRANT_NEVER);
        return;
    }
    if (unlikely(header->value == GRANT_NEVER) && send && send->started && !send->given_up) {
        flow->credit_spent -= send->cost;
        send_give_up(send);
        return;
    }
    if (unlikely(!send || !send->started || header->value <= send->allowed ||
                 header->value > send->source.bytes ||
                 (send->direct && header->value != send->source.bytes))) {
        packet_refuse(flow->peer);
        return;
    }
    send->allowed = header->value;
    if (send->direct)
        source_skip(&send->source, send->source.bytes);
    if (send->source.offset == send->allowed) {
        send_update(send);
    } else if (list_is_empty(&send->link)) {
        list_append(&flow->streaming, &send->link);
        work_schedule(&flow->work);
    }
}

void sends_fail(struct flow *flow)
{
    while (!list_is_empty(&flow->starting))
        send_give_up(container_of(flow->starting.next, struct send, link));
    for (enum lane lane = 0; lane < LANES; lane++)
        while (!list_is_empty(&flow->settling[lane]))
            send_give_up(container_of(flow->settling[lane].next, struct send, settling));
    for (uint32_t i = 0; i < flow->outgoing_count; i++) {
        if (flow->outgoing[i].send)
            send_give_up(flow->outgoing[i].send);
    }
}

int send_result(const struct send *send)
{
    if (likely(send->error == MPI_SUCCESS))
        return MPI_SUCCESS;
    const int rank = send->rank - send->channel->first_rank;
    if (send->peer->failure)
        return peer_error(send->peer, rank);
    return error_set(MPI_ERR_OTHER,
                     "rank %d freed the communicator or halo, or called MPI_Finalize, without "
                     "receiving the message with tag %d",
                     rank, send->tag);
}
