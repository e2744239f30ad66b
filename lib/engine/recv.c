/* The receiving side: a message meets its receive, and its bytes go into the sink. */
#include "engine/flow.h"
#include "engine/progress.h"
#include "engine/watch.h"
#include "util/error.h"
#include "util/pool.h"
#include "util/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct list unfinished_receives = LIST_INITIALIZER(unfinished_receives);

/* How long the fast path waits: a few microseconds, in which nothing else is served. */
enum { PEEK_PASSES = 256 };

/* How much is read in place in one pass, which other messages wait for. */
enum { DIRECT_STEP = 256 * KIB };

static void message_leave_table(struct inbound *message)
{
    if (message->in_table)
        message->flow->incoming[message->handle] = NULL;
    message->in_table = false;
}

static void receive_book(struct receive *receive)
{
    if (unlikely(receive->channel->directory->is_unattended))
        unattended_book(receive);
}

static void receive_finish(struct receive *receive)
{
    if (receive->error == MPI_SUCCESS)
        receive->error = receive->sink.error;
    if (unlikely(receive->error))
        sink_clear(&receive->sink);
    work_cancel(&receive->work);
    list_remove(&receive->link);
    receive->arrived = receive->done = true;
    receive_book(receive);
    receive->request->pending--;
    engine_active_count--;
    if (receive->sink.needs_mpi)
        engine_caller_count--;
    request_advance(receive->request);
}

static void receive_put(struct receive *receive, const char *data, int64_t bytes)
{
    if (likely(receive->error == MPI_SUCCESS))
        sink_put(&receive->sink, receive->message.received, data, bytes, engine_may_call_mpi);
    receive->message.received += bytes;
}

/* Asks the sender for more, or takes more from its memory. True if it did. */
static bool receive_ask(struct receive *receive)
{
    struct inbound *message = &receive->message;
    const int64_t most = message->direct ? message->received + DIRECT_STEP : INT64_MAX;
    const int64_t wanted = min64(receive_grant_limit(receive), most);
    if (wanted <= message->allowed)
        return false;
    message->allowed = wanted;
    if (message->direct)
        receive_put(receive, message->direct + message->received, wanted - message->received);
    if (message->direct ? wanted == message->bytes : !message->is_held)
        flow_grant(message->flow, message->handle, wanted);
    return true;
}

/* Brings the receive's state in line with what has happened to it. */
static void receive_update(struct receive *receive)
{
    struct inbound *message = &receive->message;
    struct sink *sink = &receive->sink;
    /* Reading in place is left as pending work, so that the request's own sends start first. */
    if (message->allowed < message->bytes && !message->direct)
        receive_ask(receive);

    const bool arrived = message->received == message->bytes && message->allowed == message->bytes;
    if (arrived) {
        message_leave_table(message);
        if (unlikely(message->is_held) && !receive->arrived)
            flow_grant(message->flow, message->handle, message->bytes);
        if (receive->error == MPI_SUCCESS && sink->limit >= message->bytes)
            sink_finish(sink, message->bytes, engine_may_call_mpi);
        if (receive->error || sink->applied == message->bytes) {
            receive_finish(receive);
            return;
        }
    }
    receive_book(receive);
    if (message->allowed < message->bytes)
        work_schedule(&receive->work);
    else if (sink->needs_mpi && !engine_may_call_mpi)
        work_schedule_for_caller(&receive->work);
    else
        work_cancel(&receive->work);
    if (arrived && !receive->arrived) {
        receive->arrived = true;
        request_advance(receive->request);
    }
}

static bool receive_run(struct pending_work *work)
{
    struct receive *receive = container_of(work, struct receive, work);
    const int64_t applied = receive->sink.applied;
    if (receive->sink.needs_mpi)
        sink_drain(&receive->sink, engine_may_call_mpi);
    const bool asked = receive->message.allowed < receive->message.bytes && receive_ask(receive);
    receive_update(receive);
    return asked || receive->sink.applied != applied;
}

static int length_error(const struct receive *receive, int64_t bytes)
{
    if (unlikely(bytes > receive->sink.capacity))
        return MPI_ERR_TRUNCATE;
    return unlikely(receive->exact && bytes < receive->sink.capacity) ? MPI_ERR_COUNT : MPI_SUCCESS;
}

/* `receive->message` has been filled in. */
static void receive_match(struct receive *receive)
{
    struct inbound *message = &receive->message;
    const int64_t bytes = message->bytes;
    message->receive = receive;
    receive->matched = true;
    receive->rank = message->envelope.rank;
    receive->tag = message->envelope.tag;
    receive->bytes = bytes;
    receive->error = unlikely(message->error) ? message->error : length_error(receive, bytes);
    stats_count(message->direct                                  ? STAT_direct_messages
                : message->allowed == bytes && !message->is_held ? STAT_eager_messages
                                                                 : STAT_rendezvous_messages,
                bytes);
    flow_return_credit(message->flow, message->cost, receive->channel->credit / 4);
}

OUT_OF_LINE static void receive_fail(struct receive *receive, struct peer *peer, int rank)
{
    if (receive->matched)
        message_leave_table(&receive->message);
    match_remove_posting(&receive->posting);
    receive->rank = rank;
    receive->failed_peer = peer;
    receive->error = MPI_ERR_OTHER;
    receive_finish(receive);
}

OUT_OF_LINE static void receive_adopt(struct receive *receive, struct unexpected *early)
{
    struct inbound *message = &receive->message;
    *message = early->message;
    pool_put(&engine_pool, early);
    if (message->in_table)
        message->flow->incoming[message->handle] = message;
    receive_match(receive);
    if (unlikely(message->flow->peer->failure && message->received < message->bytes)) {
        spill_clear(&message->spill);
        receive_fail(receive, message->flow->peer, receive->rank);
        return;
    }
    if (likely(receive->error == MPI_SUCCESS))
        sink_take(&receive->sink, &message->spill, engine_may_call_mpi);
    spill_clear(&message->spill);
    receive_update(receive);
}

static void receive_end_at_once(struct receive *receive, int64_t bytes)
{
    sink_finish(&receive->sink, bytes, true);
    receive->matched = receive->arrived = receive->done = true;
    receive->bytes = bytes;
    receive->error = receive->sink.error;
}

bool receive_at_once(struct receive *receive, struct channel *channel)
{
    struct sink *sink = &receive->sink;
    if (receive->rank == MPI_ANY_SOURCE || unlikely(!matcher_is_idle(&channel->matcher)))
        return false;
    struct peer *peer = channel_peer(channel, receive->rank);
    if (unlikely(!peer->transport->peek || !peer->flow || peer->failure ||
                 sink->capacity > peer->max_payload))
        return false;
    struct packet next;
    const struct peer *sender;
    for (int passes = engine_may_spin() ? PEEK_PASSES : 0;
         !(sender = TRANSPORT_CALL(peek, peer, sink->capacity, &next)) && passes > 0; passes--)
        spin_pause();
    const struct header *header = &next.header;
    if (unlikely(sender != peer || header->kind != PACKET_START ||
                 header->flags != (START_PUSHED | HEADER_CAN_WAIT) ||
                 header->channel != channel->id || header->rank != receive->rank ||
                 header->tag != receive->tag || header->value != next.bytes ||
                 length_error(receive, next.bytes)))
        return false;
    receive->channel = channel;
    sink->limit = sink->capacity;
    sink_put(sink, 0, next.payload, next.bytes, true);
    TRANSPORT_CALL(pop, peer, next.bytes);
    receive_end_at_once(receive, next.bytes);
    stats_count(STAT_eager_messages, next.bytes);
    flow_return_credit(peer->flow, next.bytes + MESSAGE_COST, channel->credit / 4);
    return true;
}

bool receive_from_source(struct receive *receive, struct source *source)
{
    struct sink *sink = &receive->sink;
    if (unlikely(sink->needs_mpi && !engine_may_call_mpi))
        return false;
    const int error = length_error(receive, source->bytes);
    sink->limit = sink->capacity;
    if (unlikely(error))
        sink->error = error;
    else if (source->snapshot.first)
        sink_take(sink, &source->snapshot, true);
    else
        for (const struct view *view = source->view; source->offset < source->bytes; view++) {
            sink_put_view(sink, source->offset, view, true);
            source->offset += view_bytes(view);
        }
    receive_end_at_once(receive, source->bytes);
    stats_count(STAT_self_packets, source->bytes);
    source_clear(source);
    return true;
}

OUT_OF_LINE void receive_start(struct receive *receive, struct channel *channel,
                               struct Accrue_Request_s *request)
{
    if (receive->sink.capacity > PIECE_MAX)
        helper_note_work();
    sink_keep_mode(&receive->sink);
    receive->bytes = 0;
    receive->channel = channel;
    receive->request = request;
    receive->stall.at = -1;
    receive->booking = (struct booking){0};
    receive->posting.entry.envelope =
        (struct envelope){&channel->matcher, receive->rank, receive->tag};
    list_init(&receive->posting.entry.hashed.link);
    work_init(&receive->work, receive_run);
    list_append(&unfinished_receives, &receive->link);
    request->pending++;
    engine_active_count++;
    if (receive->sink.needs_mpi)
        engine_caller_count++;

    struct unexpected *early = match_take_message(&receive->posting.entry.envelope);
    if (early) {
        receive_adopt(receive, early);
        return;
    }
    match_add_posting(&receive->posting);
    receive_book(receive);
    if (receive->rank == MPI_ANY_SOURCE)
        return;
    struct peer *peer = channel_peer(channel, receive->rank);
    if (unlikely(peer->failure))
        receive_fail(receive, peer, receive->rank);
}

void receive_open(struct receive *receive, int64_t limit)
{
    if (limit <= receive->sink.limit)
        return;
    receive->sink.limit = limit;
    if (!receive->matched || receive->done)
        return;
    sink_drain(&receive->sink, engine_may_call_mpi);
    receive_update(receive);
}

static void message_take(struct inbound *message, const char *data, int64_t bytes)
{
    if (likely(message->receive)) {
        receive_put(message->receive, data, bytes);
        receive_update(message->receive);
        return;
    }
    if (bytes > 0 && !message->error && !spill_put(&message->spill, message->received, data, bytes))
        message->error = MPI_ERR_NO_MEM;
    message->received += bytes;
    if (message->received == message->bytes)
        message_leave_table(message);
}

/* Fills in all but the envelope and links. False if the packet is malformed. */
static bool message_read(struct inbound *message, const struct channel *channel,
                         const struct header *header, const char *payload, int64_t bytes)
{
    message->receive = NULL;
    message->bytes = header->value;
    message->received = message->cost = 0;
    message->allowed = -1;
    message->direct = NULL;
    message->spill = (struct spill){NULL, NULL};
    message->handle = header->handle;
    message->in_table = false;
    message->is_held = message->flow->peer->is_unattended && !(header->flags & HEADER_CAN_WAIT);
    message->error = MPI_SUCCESS;
    if (unlikely(header->value < 0 || header->tag < 0))
        return false;
    if (likely((header->flags & ~HEADER_CAN_WAIT) == START_PUSHED)) {
        message->allowed = min64(message->bytes, channel->push_limit);
        message->cost = message->allowed + MESSAGE_COST;
        return bytes <= message->allowed;
    }
    if (header->flags != START_DIRECT)
        return header->flags == 0 && bytes == 0;
    struct region_address address;
    if (bytes != sizeof address)
        return false;
    memcpy(&address, payload, sizeof address);
    message->direct = region_resolve(&address, message->bytes, message->flow->peer->process);
    return message->direct;
}

void receive_on_start(struct flow *flow, struct channel *channel, const struct header *header,
                      const char *payload, int64_t bytes)
{
    const struct envelope envelope = {&channel->matcher, header->rank, header->tag};
    struct posting *posting = match_take_posting(&envelope);
    struct receive *receive = posting ? container_of(posting, struct receive, posting) : NULL;
    struct unexpected *early = receive ? NULL : pool_get(&engine_pool, sizeof *early);
    if (unlikely(!receive && !early)) {
        peer_fail(flow->peer, "no memory for a message that came before its receive");
        return;
    }
    struct inbound *message = receive ? &receive->message : &early->message;
    message->envelope = envelope;
    message->flow = flow;
    bool sound = message_read(message, channel, header, payload, bytes);
    if (message->direct)
        bytes = 0;
    /* Every handle is noted, even where no data will follow, so that they rise one by one. */
    const bool follows = bytes < message->bytes;
    if (sound && (follows || !(header->flags & START_PUSHED)))
        sound = flow_add_incoming(flow, follows ? message : NULL, header->handle);
    message->in_table = sound && follows;
    if (unlikely(!sound)) {
        packet_refuse(flow->peer);
        if (receive)
            receive_fail(receive, flow->peer, header->rank);
        else
            pool_put(&engine_pool, early);
        return;
    }
    if (receive) {
        receive_match(receive);
    } else {
        stats[STAT_unexpected_messages]++;
        match_add_message(early);
        if (unlikely(settings.check)) {
            early->since = clock_now();
            channels_watch_unmatched();
        }
    }
    message_take(message, payload, bytes);
}

void receive_on_data(struct flow *flow, const struct header *header, const char *payload,
                     int64_t bytes)
{
    struct inbound *message =
        header->handle < flow->incoming_count ? flow->incoming[header->handle] : NULL;
    if (unlikely(!message))
        return; /* its channel was freed */
    if (message->is_held)
        message->allowed =
            max64(message->allowed, min64(message->received + bytes, message->bytes));
    if (unlikely(message->direct || header->value != message->received ||
                 bytes > message->allowed - header->value))
        packet_refuse(flow->peer);
    else
        message_take(message, payload, bytes);
}

/* A receive from any source fails with any peer of its channel, which might have been its sender,
   unless that peer left in good order. */
void receives_fail(struct flow *flow)
{
    struct list failing = LIST_INITIALIZER(failing);
    list_for_each (link, &unfinished_receives) {
        struct receive *receive = container_of(link, struct receive, link);
        const int rank = channel_rank_of(receive->channel, flow->peer);
        if (rank >= 0 && !receive->arrived &&
            (receive->rank == rank || (receive->rank == MPI_ANY_SOURCE && !flow->peer->has_left))) {
            receive->rank = rank;
            list_remove(link);
            list_append(&failing, link);
        }
    }
    while (!list_is_empty(&failing)) {
        struct receive *receive = container_of(failing.next, struct receive, link);
        receive_fail(receive, flow->peer, receive->rank);
    }
}

static void message_decline(struct flow *flow, uint32_t handle, bool is_all_pushed, int64_t bytes)
{
    if (is_all_pushed)
        flow_return_credit(flow, bytes + MESSAGE_COST, 0);
    else
        flow_grant(flow, handle, GRANT_NEVER);
}

OUT_OF_LINE void receive_on_stray(struct flow *flow, const struct header *header)
{
    const bool is_all_pushed = header->flags & HEADER_CAN_WAIT;
    if (header->value < 0 || (is_all_pushed && header->value > INT32_MAX)) {
        packet_refuse(flow->peer);
        return;
    }
    if (settings.check)
        watch_report("a message from rank %d with tag %d is unmatched: it came after its "
                     "communicator or halo was freed",
                     header->rank, header->tag);
    message_decline(flow, header->handle, is_all_pushed, header->value);
}

static void message_report(const struct channel *channel, struct unexpected *early,
                           const char *when)
{
    const struct inbound *message = &early->message;
    const int rank = message->envelope.rank - channel->first_rank;
    early->since = 0;
    if (channel->is_communicator)
        watch_report("a message from rank %d with tag %d is unmatched %s. On a communicator from "
                     "Accrue_Comm_dup a plain MPI receive never matches an accumulate send: use "
                     "MPIX_Recv_accumulate",
                     rank, message->envelope.tag, when);
    else
        watch_report("a halo's message from rank %d is unmatched %s: this rank has not started the "
                     "same exchange",
                     rank, when);
}

bool receives_report_unmatched(struct channel *channel, int64_t now)
{
    list_for_each (link, &channel->matcher.unexpected) {
        struct unexpected *early = container_of(link, struct unexpected, link);
        if (early->since == 0)
            continue;
        if (now - early->since < settings.stall_warning * SECOND)
            return true;
        char when[64];
        (void)snprintf(when, sizeof when, "after %" PRId64 " s", settings.stall_warning);
        message_report(channel, early, when);
    }
    return false;
}

void receives_close(struct channel *channel)
{
    list_for_each (link, &channel->matcher.unexpected) {
        struct unexpected *early = container_of(link, struct unexpected, link);
        struct inbound *message = &early->message;
        if (settings.check)
            message_report(channel, early, "at the end");
        match_remove_message(early);
        message_leave_table(message);
        message_decline(message->flow, message->handle,
                        message->allowed == message->bytes && !message->is_held, message->bytes);
        spill_clear(&message->spill);
        pool_put(&engine_pool, early);
    }
}

OUT_OF_LINE static int receive_describe(const struct receive *receive)
{
    const int rank = receive->rank - receive->channel->first_rank;
    if (receive->failed_peer)
        return peer_error(receive->failed_peer, rank);
    if (receive->error == MPI_ERR_TRUNCATE || receive->error == MPI_ERR_COUNT)
        return error_set(receive->error,
                         "the message from rank %d with tag %d has %" PRId64
                         " bytes, and the receive is for %" PRId64,
                         rank, receive->tag, receive->bytes, receive->sink.capacity);
    return error_set(receive->error, "%s the message from rank %d with tag %d",
                     receive->error == MPI_ERR_NO_MEM ? "no memory to hold"
                                                      : "MPI_Reduce_local failed on",
                     rank, receive->tag);
}

int receive_result(const struct receive *receive)
{
    return likely(receive->error == MPI_SUCCESS) ? MPI_SUCCESS : receive_describe(receive);
}
