/* The progress rule, where no helper thread may serve the way to a peer.
 *
 * Below MPI_THREAD_MULTIPLE only a user's call can move a packet through the host MPI. Yet a
 * transfer must complete while the other rank is blocked in MPI, so neither side may need an
 * answer.
 *
 * A sender does without grants. A message that credit does not cover goes by the held lane: a few
 * packets at a time if its call blocks, and else all at once. A receiver books rooms for them: a
 * few at a time if its call blocks, and else for the whole of its buffer.
 *
 * That fails for a receive from any source, and if other messages take the rooms. So a send that
 * stands still is let go: the rest is copied for MPI, and it completes. A receiver that is only
 * late should not cost that memory. So beyond a few megabytes the sender needs the receiver's word
 * for how much it has left pending, or else much patience. */
#include "engine/flow.h"

enum {
    ROOMS_AT_A_TIME = 2,
    SPARE_ROOMS = 2,       /* for the short packets that come while the receiver is away */
    UNWATCHED_MAX = 64,    /* short packets that MPI has not been seen to finish with */
    AWAY_MIN = MIB,        /* booked bytes, from which the peer is told */
    LET_GO_MAX = 4 * MIB,  /* without its word */
    SEND_WEIGHT = 4 * KIB, /* what each counts for besides its bytes */
    TEAM_TOLD_MAX = 64,    /* in a larger one, only the peers in use hear of a wildcard */
    STANDSTILL = 20 * MILLISECOND,
    PATIENCE_SECONDS = 12
};

/* ---- Senders ---- */

OUT_OF_LINE bool unattended_takes_at_once(const struct peer *peer, int64_t bytes)
{
    const struct tally tally = mpi_tally(peer, LANE_PROMPT);
    return bytes <= PAYLOAD_FLOOR && tally.sent - tally.gone < UNWATCHED_MAX;
}

/* An empty message that had no credit has no packet to hold it back, so it waits for its answer. */
void unattended_settle(struct send *send, enum lane lane)
{
    struct flow *flow = send->peer->flow;
    send->last_packet =
        mpi_tally(send->peer, lane).sent + (lane == LANE_HELD && !send->source.bytes);
    list_append(&flow->settling[lane], &send->settling);
    work_schedule(&flow->work);
}

static bool send_let_go(struct flow *flow, struct send *send, int64_t still_for)
{
    const int64_t weight = send->source.bytes + SEND_WEIGHT;
    const bool is_overdue = still_for >= PATIENCE_SECONDS * (int64_t)SECOND;
    if (!send->request->awaited || send->is_let_go ||
        (flow->let_go + weight > LET_GO_MAX + flow->peer_awaits && !is_overdue))
        return false;
    flow->let_go += weight;
    if (is_overdue)
        flow->still_since = 0;
    return send->is_let_go = true;
}

static void flow_let_go(struct flow *flow, int64_t still_for)
{
    list_for_each (link, &flow->streaming)
        (void)send_let_go(flow, container_of(link, struct send, link), still_for);
    for (enum lane lane = 0; lane < LANES; lane++) {
        list_for_each (link, &flow->settling[lane]) {
            struct send *send = container_of(link, struct send, settling);
            if (send_let_go(flow, send, still_for))
                send_finish(send);
        }
    }
}

void unattended_run(struct flow *flow)
{
    uint64_t gone = 0;
    int64_t backlog = 0;
    for (enum lane lane = 0; lane < LANES; lane++) {
        const struct tally tally = mpi_tally(flow->peer, lane);
        list_for_each (link, &flow->settling[lane]) {
            struct send *send = container_of(link, struct send, settling);
            if (send->last_packet > tally.gone)
                break;
            send_finish(send);
        }
        backlog += tally.backlog + SEND_WEIGHT * (int64_t)(tally.sent - tally.gone);
        gone += tally.gone;
    }
    /* MPI buffers short prompt packets, so that those go says nothing of the receiver. */
    const struct tally held = mpi_tally(flow->peer, LANE_HELD);
    const uint64_t sign_of_life = held.gone < held.sent ? held.gone : gone;
    flow->let_go = min64(flow->let_go, backlog);
    if (flow_is_settled(flow) && !flow_has_sends(flow)) {
        flow->still_since = backlog == 0 ? 0 : flow->still_since;
        return;
    }
    const int64_t now = clock_now();
    if (flow->gone != sign_of_life || flow->still_since == 0) {
        flow->gone = sign_of_life;
        flow->still_since = now;
    } else if (now - flow->still_since > STANDSTILL && engine_may_call_mpi) {
        flow_let_go(flow, now - flow->still_since);
    }
}

/* ---- Receivers ---- */

static int64_t wildcard_bytes;

/* What to say of these booked bytes. It changes seldom, and is never too little. */
static int64_t word_for(int64_t last, int64_t bytes)
{
    return bytes < AWAY_MIN ? 0 : bytes > last ? 2 * min64(bytes, INT64_MAX / 8) : last;
}

static void flow_tell(struct flow *flow)
{
    if (!flow)
        return;
    flow->awaits = word_for(flow->awaits, flow->booked + wildcard_bytes);
    if (flow->awaits != flow->said_awaits)
        flow_flush(flow);
}

static void everyone_tell(struct channel *channel)
{
    for (int rank = 0; channel->team->size <= TEAM_TOLD_MAX && rank < channel->team->size; rank++)
        (void)channel_peer(channel, rank);
    for (struct peer *peer = all_peers; peer; peer = peer->next)
        if (peer->is_unattended)
            flow_tell(flow_of(peer));
}

static struct booking booking_for(struct receive *receive)
{
    const struct inbound *message = &receive->message;
    struct channel *channel = receive->channel;
    const bool blocks = receive->request->blocks;
    const int64_t bytes = receive->matched ? message->bytes : receive->sink.capacity;
    const int64_t received = receive->matched ? message->received : 0;
    if (receive->done || (receive->matched && received == bytes))
        return (struct booking){0};
    struct booking booking = {.bytes = blocks ? 0 : bytes};
    if (receive->rank == MPI_ANY_SOURCE)
        return booking;
    booking.peer = channel_peer(channel, receive->rank);
    if (!booking.peer->is_unattended)
        return (struct booking){0};
    const int64_t chunk = channel_chunk(channel, booking.peer);
    const bool is_held = receive->matched ? message->is_held : bytes > channel->push_limit;
    const int64_t end = !blocks ? bytes : receive->matched ? message->allowed : 0;
    const int64_t packets = (end - received + chunk - 1) / chunk;
    booking.rooms[is_held ? LANE_HELD : LANE_PROMPT] =
        blocks ? min64(packets, ROOMS_AT_A_TIME) : packets;
    if (!receive->matched)
        booking.rooms[LANE_PROMPT] += blocks ? 1 : bytes > PAYLOAD_FLOOR ? SPARE_ROOMS : 0;
    return booking;
}

static void booking_count(const struct booking *booking, int sign)
{
    if (!booking->peer) {
        wildcard_bytes += sign * booking->bytes;
        return;
    }
    for (enum lane lane = 0; lane < LANES; lane++)
        mpi_expect(booking->peer, lane, sign * booking->rooms[lane]);
    if (flow_of(booking->peer))
        booking->peer->flow->booked += sign * booking->bytes;
}

OUT_OF_LINE void unattended_book(struct receive *receive)
{
    const struct booking old = receive->booking;
    static int64_t wildcard_word;
    const int64_t last_word = wildcard_word;
    receive->booking = booking_for(receive);
    booking_count(&old, -1);
    booking_count(&receive->booking, 1);
    struct peer *peer = old.peer ? old.peer : receive->booking.peer;
    if ((wildcard_word = word_for(last_word, wildcard_bytes)) != last_word)
        everyone_tell(receive->channel);
    else if (peer)
        flow_tell(flow_of(peer));
}
