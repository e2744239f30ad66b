/* Back-pressure: how much of a matched message its receive asks for, when it cannot apply it yet.
 *
 * A stalled stream may have to be let in anyway, because its sender must finish before the stall
 * can end. That costs a whole message, which a neighbour who is merely late should not. To tell the
 * two apart a stalled receive sends a probe to the rank that holds it up, and each rank passes it
 * on to those that it is waiting for (Chandy, Misra and Haas). If it comes back along the stalled
 * message, there is a cycle, and the room doubles.
 *
 * A probe cannot follow a wait in MPI or on a window. So time makes room too: a little at once, the
 * rest much later. A receive that waits only for its own rank to call Accrue has no such patience.
 */
#include "engine/flow.h"

enum {
    FIRST_ROOM = 256 * KIB,
    GRACE = 200 * MICROSECOND,
    DOUBLING_AT_LIMIT = 100 * MILLISECOND,
    DOUBLING_WHILE_AWAY = 10 * MILLISECOND,
    EARLY_DOUBLINGS = 4,
    PATIENCE_SECONDS = 12,
    MAX_DOUBLINGS = 40,
    MAX_STEPS = 64,
    SEEN_BITS = 8
};

static int64_t probes_sent;

/* A probe that finds no room is lost, and another follows. */
static void probe_send(struct peer *peer, struct header probe, const struct send *along)
{
    probe.flags = along != NULL;
    probe.handle = along ? along->handle : 0;
    (void)packet_post_header(peer, probe);
}

static void probe_pass_on(struct header probe)
{
    static uint64_t seen[1 << SEEN_BITS];
    const uint64_t name = probe.channel + (uint64_t)probe.value;
    uint64_t *slot = &seen[hash_bits(name, SEEN_BITS)];
    if (*slot == name || ++probe.spare > MAX_STEPS)
        return;
    *slot = name;
    for (struct peer *peer = all_peers; peer; peer = peer->next) {
        for (uint32_t i = 0; peer->flow && i < peer->flow->outgoing_count; i++) {
            const struct send *send = peer->flow->outgoing[i].send;
            if (send && send->started && send->request->awaited &&
                (list_is_empty(&send->link) || peer->is_unattended))
                probe_send(peer, probe, send);
        }
    }
    list_for_each (link, &unfinished_receives) {
        const struct receive *receive = container_of(link, struct receive, link);
        struct channel *channel = receive->channel;
        if (receive->matched || !receive->request->awaited)
            continue;
        if (receive->rank != MPI_ANY_SOURCE)
            probe_send(channel_peer(channel, receive->rank), probe, NULL);
        for (int rank = 0; receive->rank == MPI_ANY_SOURCE && rank < channel->team->size; rank++)
            if (channel->directory->peers[rank] || channel->team->size <= MAX_STEPS)
                probe_send(channel_peer(channel, rank), probe, NULL);
    }
}

/* A network takes no packet while it is delivering one, so a probe waits for the next pass. */
static struct {
    struct pending_work work;
    struct header probes[16];
    int count;
} waiting;

static bool probes_pass_on(struct pending_work *work)
{
    work_cancel(work);
    while (waiting.count > 0)
        probe_pass_on(waiting.probes[--waiting.count]);
    return false;
}

OUT_OF_LINE void stall_on_probe(struct flow *flow, const struct header *header)
{
    const struct inbound *message = header->flags && header->handle < flow->incoming_count
                                        ? flow->incoming[header->handle]
                                        : NULL;
    struct receive *receive = message ? message->receive : NULL;
    if (receive && header->channel == this_process) {
        struct stall *stall = &receive->stall;
        if (stall->at == receive->sink.applied && header->value >= stall->first_probe) {
            stall->first_probe = probes_sent + 1;
            stall->next_probe = 0;
            stall->cycles++;
        }
    } else if (waiting.count < COUNT_OF(waiting.probes)) {
        waiting.probes[waiting.count++] = *header;
        if (!waiting.work.run)
            work_init(&waiting.work, probes_pass_on);
        work_schedule(&waiting.work);
    }
}

/* The room beyond the budget for a receive whose sender has run dry. */
static int64_t stall_room(struct receive *receive)
{
    const struct sink *sink = &receive->sink;
    struct stall *stall = &receive->stall;
    const int64_t now = clock_now();
    if (stall->at != sink->applied)
        *stall = (struct stall){.since = now, .at = sink->applied, .first_probe = probes_sent + 1};
    const int64_t stalled = now - stall->since;
    if (stalled < GRACE)
        return 0;
    int64_t doublings = stalled / DOUBLING_WHILE_AWAY;
    if (sink->limit < sink->capacity && receive->blocker) {
        const int64_t overdue = max64(0, stalled - PATIENCE_SECONDS * (int64_t)SECOND);
        doublings = max64(stall->cycles, min64(stalled / DOUBLING_AT_LIMIT, EARLY_DOUBLINGS) +
                                             overdue / DOUBLING_AT_LIMIT);
        if (now >= stall->next_probe) {
            stall->next_probe = now + min64(stalled, DOUBLING_AT_LIMIT);
            const struct header probe = {
                .kind = PACKET_PROBE, .channel = this_process, .value = ++probes_sent};
            probe_send(receive->blocker->peer, probe, NULL);
        }
    }
    return (int64_t)FIRST_ROOM << min64(doublings, MAX_DOUBLINGS);
}

int64_t receive_grant_limit(struct receive *receive)
{
    const struct sink *sink = &receive->sink;
    const struct inbound *message = &receive->message;
    if (receive->no_flow_control || receive->error ||
        (sink->limit >= message->bytes && !sink->needs_mpi))
        return message->bytes;

    const int64_t window = receive->channel->settings.buffer;
    const bool starved = message->received >= message->allowed;
    const int64_t wanted = !sink->spill.first
                               ? message->received + window
                               : sink->applied + window + (starved ? stall_room(receive) : 0);
    if (wanted >= message->bytes)
        return message->bytes;
    /* Grants go in large steps, unless the sender has run dry. */
    return starved || wanted - message->allowed >= window / 4 ? wanted : message->allowed;
}
