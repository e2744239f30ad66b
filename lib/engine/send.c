/* The sending side: an envelope, the bytes that credit covers, then the bytes that are granted. */
#include "engine/protocol.h"
#include "engine/region.h"
#include "engine/shortcut.h"
#include "transport/chaos.h"

#include <string.h>

static void send_finish(struct send *send)
{
    if (send->has_handle)
        flow_remove_outgoing(send->peer->flow, send->handle);
    source_clear(&send->source);
    send->done = true;
    send->request->pending--;
    engine_duties--;
}

/* Brings the send's state in line with what has happened to it. */
static void send_update(struct send *send)
{
    if (send->given_up || send->source.offset >= send->allowed)
        list_remove(&send->link);
    const bool all_gone = send->allowed == send->source.bytes && list_is_empty(&send->link);
    if ((all_gone || send->given_up) && send->loan.count == 0)
        send_finish(send);
    request_advance(send->request);
}

/* The connection has failed, or the receiver will never take the message. As in MPI, the second is
   no error for one that is short enough to have gone without a receive. */
static void send_give_up(struct send *send)
{
    const int64_t bytes = send->source.bytes;
    const bool is_broken = send->peer->failure && !send->peer->has_left;
    if (is_broken || (send->source.offset < bytes && bytes > send->channel->push_limit))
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

static void on_loan_returned(struct loan *loan)
{
    send_update_or_give_up(container_of(loan, struct send, loan));
}

static int64_t next_chunk(const struct send *send, int64_t allowed)
{
    const int64_t bytes =
        min64(channel_chunk(send->channel, send->peer), allowed - send->source.offset);
    return chaos_is_on() ? chaos_split(bytes) : bytes;
}

/* Sends the source's next `bytes` under `header`. False if there is no room. */
static bool send_packet(struct send *send, const struct header *header, int64_t bytes)
{
    struct peer *peer = send->peer;
    const char *block =
        send->stable && peer_borrows(peer, bytes) ? source_peek(&send->source, bytes) : NULL;
    if (block) {
        if (!peer_lend(peer, header, block, bytes, &send->loan))
            return false;
        source_skip(&send->source, bytes);
        return true;
    }
    char *payload = peer_claim(peer, bytes);
    if (!payload)
        return false;
    source_read(&send->source, payload, bytes);
    peer_commit(peer, header, bytes);
    return true;
}

/* The whole message where it lies, if it is one block that will not change. */
static const char *stable_block(const struct send *send)
{
    return send->stable ? source_peek(&send->source, send->source.bytes) : NULL;
}

static bool give_handle(struct flow *flow, struct send *send, struct header *header)
{
    if (!send->has_handle)
        send->has_handle = flow_add_outgoing(flow, send, &send->handle);
    header->handle = send->handle;
    return send->has_handle;
}

static bool send_address(struct flow *flow, struct send *send, const struct region_address *address)
{
    struct header header = start_header(send->channel, START_DIRECT, send->tag, send->source.bytes);
    char *payload =
        give_handle(flow, send, &header) ? peer_claim(send->peer, sizeof *address) : NULL;
    if (!payload)
        return false;
    memcpy(payload, address, sizeof *address);
    peer_commit(send->peer, &header, sizeof *address);
    send->direct = true;
    return true;
}

static bool send_envelope(struct flow *flow, struct send *send)
{
    const struct channel *channel = send->channel;
    const int64_t total = send->source.bytes;
    struct region_address address;
    if (can_be_read_in_place(channel, send->peer, stable_block(send), total, &address))
        return send_address(flow, send, &address);

    /* Without credit the envelope still goes, so matching never waits for the receiver's memory. */
    const int64_t push = min64(total, channel->push_limit);
    const bool pushed = flow_has_credit(flow, channel, push);
    const int64_t bytes = pushed ? next_chunk(send, push) : 0;
    struct header header = start_header(channel, pushed ? START_PUSHED : 0, send->tag, total);
    if (((!pushed || bytes < total) && !give_handle(flow, send, &header)) ||
        !send_packet(send, &header, bytes))
        return false;
    if (pushed) {
        send->cost = push + MESSAGE_COST;
        flow->credit_spent += send->cost;
        send->allowed = push;
    }
    return true;
}

static bool send_advance(struct flow *flow, struct send *send)
{
    if (!send->started) {
        if (!send_envelope(flow, send))
            return false;
        send->started = true;
    } else {
        const struct header header = {
            .kind = PACKET_DATA, .handle = send->handle, .value = send->source.offset};
        if (!send_packet(send, &header, next_chunk(send, send->allowed)))
            return false;
    }
    send_update_or_give_up(send);
    return true;
}

bool send_step(struct flow *flow)
{
    return send_advance(flow, container_of(flow->queue.next, struct send, link));
}

OUT_OF_LINE static void send_enqueue(struct send *send)
{
    send->done = send->started = send->has_handle = send->direct = send->given_up = false;
    send->cost = 0;
    send->peer = channel_peer(send->channel, send->rank);
    send->loan = (struct loan){.returned = on_loan_returned};
    send->allowed = -1;
    send->request->pending++;
    engine_duties++;

    struct flow *flow = flow_of(send->peer);
    if (unlikely(!flow)) {
        list_init(&send->link);
        send_give_up(send);
        return;
    }
    list_append(&flow->queue, &send->link);
    while (send_step(flow)) {
        if (list_is_empty(&flow->queue))
            return;
    }
    chore_schedule(&flow->chore);
}

void send_start(struct send *send, struct channel *channel, struct Accrue_Request_s *request)
{
    const int64_t bytes = send->source.bytes;
    send->error = MPI_SUCCESS;
    send->channel = channel;
    send->request = request;
    char *payload = shortcut_claim(channel, send->rank, stable_block(send), bytes);
    if (!payload) {
        send_enqueue(send);
        return;
    }
    source_read(&send->source, payload, bytes);
    shortcut_commit(channel, send->rank, send->tag, bytes);
    send->done = true;
    request_advance(request);
}

void send_on_grant(struct flow *flow, const struct header *header)
{
    struct send *send =
        header->handle < flow->outgoing_count ? flow->outgoing[header->handle].send : NULL;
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
        list_append(&flow->queue, &send->link);
        chore_schedule(&flow->chore);
    }
}

void sends_fail(struct flow *flow)
{
    while (!list_is_empty(&flow->queue))
        send_give_up(container_of(flow->queue.next, struct send, link));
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
