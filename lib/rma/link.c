/* Sends updates, short ones in batches and long blocks straight from the origin, and answers. */
#include "rma/link.h"

#include "engine/packet.h"
#include "transport/transport.h"
#include "util/pool.h"
#include "util/stats.h"

#include <stdlib.h>

/* While updates are streaming out, unfilled batches are sent this often, and no oftener. */
enum { BATCH_DELAY = 250 * MICROSECOND };

/* A packet in shared memory costs little, and smaller ones let the target start sooner. */
enum { SHARED_BATCH = 16 * KIB };

/* How far fetches may run ahead of their replies. That bounds what the target has to hold. */
enum { REPLIES_AHEAD = 4, FETCHES_MAX = 4096 };

static const struct signal no_signal;

/* Bytes [next, end) of a result are still to come. It holds a reference to the layout. */
struct fetch {
    struct list member;
    struct view result;
    int64_t next, end;
};

struct reply {
    struct list member;
    int64_t sent, bytes;
    char values[];
};

static struct header link_header(const struct link *link, struct signal signal)
{
    struct header header = channel_service_header(link->window->channel);
    header.flags = (uint8_t)signal.flags;
    header.tag = signal.tag;
    return header;
}

static void header_address(struct header *header, int64_t offset, int code)
{
    header->flags |= FLAG_BLOCK;
    header->value = offset;
    header->spare = (uint16_t)code;
}

int link_wait(const struct link *link, struct wait *wait)
{
    if (unlikely(link->peer->failure))
        return peer_error(link->peer, link->rank);
    engine_wait(wait);
    return MPI_SUCCESS;
}

static void link_drop_batch(struct link *link)
{
    struct window *window = link->window;
    pool_put(&engine_pool, link->batch);
    window->batches_left++;
    link->batch = NULL;
    stats_buffer(link->fill); /* counted only now, for the peak, to spare each update the cost */
    stats_buffer(-link->fill);
    link->fill = link->room = link->fetching = 0;
    list_remove(&link->waiting);
    if (list_is_empty(&window->waiting))
        work_cancel(&window->expiry);
}

/* A batch of one block goes bare, so that a lone short update stays within a cache line. Gives how
   many of the batch's bytes the header has taken over. */
static int64_t link_strip_batch(const struct link *link, struct header *header)
{
    struct record record;
    memcpy(&record, link->batch, sizeof record);
    if (record.form != RECORD_BLOCK || link->fill != (int64_t)sizeof record + record.bytes)
        return 0;
    header_address(header, record.offset, record.code);
    return sizeof record;
}

/* False if there is no room now. */
static bool link_try_signal(struct link *link, struct signal signal)
{
    struct header header = link_header(link, signal);
    const int64_t skip = link->fill > 0 ? link_strip_batch(link, &header) : 0;
    header.handle = (uint32_t)link->fetching;
    struct source source;
    source_init_block(&source, address_add(link->batch, skip), link->fill - skip);
    if (!packet_post(link->peer, &header, &source, source.bytes, NULL))
        return false;
    link->is_dirty &= link->fetching == 0; /* the reply says as much as an answer would */
    if (link->batch)
        link_drop_batch(link);
    return true;
}

int link_signal(struct link *link, struct signal signal)
{
    struct wait wait = {0};
    while (!link_try_signal(link, signal))
        TRY(link_wait(link, &wait));
    return MPI_SUCCESS;
}

/* True once the link has no batch. One for a failed peer is dropped: a flush reports that. */
static bool link_try_release(struct link *link)
{
    if (link->batch && unlikely(link->peer->failure))
        link_drop_batch(link);
    return !link->batch || link_try_signal(link, no_signal);
}

static bool links_expire(struct pending_work *work)
{
    struct window *window = container_of(work, struct window, expiry);
    if (window->senders > 0) {
        const int64_t now = clock_now();
        if (now - window->expired_at < BATCH_DELAY)
            return false;
        window->expired_at = now;
    }
    bool moved = false;
    list_for_each (member, &window->waiting)
        moved |= link_try_release(container_of(member, struct link, waiting));
    return moved;
}

static void reply_free(struct reply *reply)
{
    list_remove(&reply->member);
    stats_buffer(-reply->bytes);
    pool_put(&engine_pool, reply);
}

/* True once none is waiting. */
static bool link_try_replies(struct link *link)
{
    const struct header header = link_header(link, (struct signal){.flags = FLAG_REPLY});
    list_for_each (member, &link->replies) {
        struct reply *reply = container_of(member, struct reply, member);
        struct source source;
        for (; reply->sent < reply->bytes; reply->sent += source.bytes) {
            source_init_block(&source, reply->values + reply->sent,
                              min64(reply->bytes - reply->sent, link->peer->max_payload));
            if (!packet_post(link->peer, &header, &source, source.bytes, NULL))
                return false;
        }
        reply_free(reply);
    }
    return true;
}

static bool link_try_answer(struct pending_work *work)
{
    struct link *link = container_of(work, struct link, answer);
    struct header header =
        link_header(link, (struct signal){.flags = link->is_refused ? FLAG_REFUSAL : FLAG_ANSWER});
    header.value = link->owed;
    if (link_try_replies(link) && (link->owed == 0 || packet_post_header(link->peer, header))) {
        link->owed = 0;
    } else if (!link->peer->failure) {
        work_schedule(work);
        return false;
    }
    work_cancel(work);
    if (unlikely(link->is_refused))
        peer_fail(link->peer, "it sent a malformed one-sided packet");
    return true;
}

void link_answer(struct link *link)
{
    link->owed++;
    link_try_answer(&link->answer);
}

char *link_claim_reply(struct link *link, int64_t bytes, struct reply **waiting)
{
    const struct header header = link_header(link, (struct signal){.flags = FLAG_REPLY});
    struct peer *peer = link->peer;
    char *payload = list_is_empty(&link->replies) && bytes <= peer->max_payload && !peer->failure
                        ? TRANSPORT_CALL(claim, peer, &header, bytes)
                        : NULL;
    *waiting = payload ? NULL : pool_get(&engine_pool, (int64_t)sizeof **waiting + bytes);
    return *waiting ? (*waiting)->values : payload;
}

void link_commit_reply(struct link *link, int64_t bytes, struct reply *waiting, bool is_sound)
{
    const struct header header =
        link_header(link, (struct signal){.flags = is_sound ? FLAG_REPLY : FLAG_REFUSAL});
    if (!waiting)
        TRANSPORT_CALL(commit, link->peer, &header, bytes);
    else if (!is_sound)
        pool_put(&engine_pool, waiting);
    if (!waiting || !is_sound)
        return;
    *waiting = (struct reply){.bytes = bytes};
    stats_buffer(bytes);
    list_append(&link->replies, &waiting->member);
    link_try_answer(&link->answer);
}

static void link_count_fetch(struct link *link, int change)
{
    link->fetch_count += change;
    _Atomic int64_t *all = &link->window->fetch_count;
    atomic_store_explicit(all, atomic_load_explicit(all, memory_order_relaxed) + change,
                          memory_order_release);
}

static void link_drop_fetch(struct link *link, struct fetch *fetch)
{
    list_remove(&fetch->member);
    layout_release(fetch->result.layout);
    pool_put(&engine_pool, fetch);
    link_count_fetch(link, -1);
}

bool link_take_reply(struct link *link, const char *values, int64_t bytes)
{
    if (bytes > link->requested - link->fetching - link->received)
        return false;
    link->received += bytes;
    for (int64_t part; bytes > 0; values += part, bytes -= part) {
        struct fetch *fetch = container_of(link->fetches.next, struct fetch, member);
        const struct view *result = &fetch->result;
        struct shape levels[BOX_AXES];
        char *block = view_block(result);
        part = min64(bytes, fetch->end - fetch->next);
        if (block)
            memcpy(block + fetch->next, values, (size_t)part);
        else
            shape_reduce(view_shape(result, result->layout->shape, levels), result->base,
                         fetch->next, values, part, &copy_kernel);
        if ((fetch->next += part) == fetch->end)
            link_drop_fetch(link, fetch);
    }
    return true;
}

/* Other threads' records may come between two of this update's, so each piece is a fetch. */
static void link_add_fetch(struct link *link, struct fetch *fetch, const struct update *update,
                           int64_t from)
{
    if (update->done == from) {
        pool_put(&engine_pool, fetch);
        return;
    }
    *fetch = (struct fetch){.result = *update->result, .next = from, .end = update->done};
    layout_retain(fetch->result.layout);
    list_append(&link->fetches, &fetch->member);
    link_count_fetch(link, 1);
    link->fetching += update->done - from;
    link->requested += update->done - from;
}

static int link_pace_fetches(struct link *link)
{
    struct wait wait = {0};
    while (link->fetch_count >= FETCHES_MAX ||
           link->requested - link->received >=
               REPLIES_AHEAD * max64(link->reply_max, PAYLOAD_FLOOR)) {
        (void)link_try_release(link);
        TRY(link_wait(link, &wait));
    }
    return MPI_SUCCESS;
}

/* When the budget is spent, the oldest batch goes early to make way. */
static int link_open_batch(struct link *link)
{
    struct window *window = link->window;
    struct wait wait = {0};
    while (!link->batch && window->batches_left == 0)
        if (!link_try_release(container_of(window->waiting.next, struct link, waiting)))
            TRY(link_wait(link, &wait));
    if (link->batch)
        return MPI_SUCCESS;
    link->batch = pool_get(&engine_pool, max64(link->batch_bytes, PAYLOAD_FLOOR));
    if (!link->batch)
        return error_no_memory("a batch of updates");
    window->batches_left--;
    link->room = link->batch_bytes;
    list_append(&window->waiting, &link->waiting);
    work_schedule(&window->expiry);
    return MPI_SUCCESS;
}

/* For the packet that takes the next `bytes`. */
static struct signal update_signal(const struct update *update, int64_t bytes)
{
    if (update->counter == NO_COUNTER || update_left(update) > bytes)
        return no_signal;
    return (struct signal){.flags = FLAG_NOTIFY, .tag = update->counter};
}

/* Adds what fits to the batch, which goes at once if it is full or notifies. */
static int link_gather(struct link *link, struct update *update)
{
    if (update->result)
        TRY(link_pace_fetches(link));
    TRY(link_open_batch(link));
    link->is_dirty = true;
    struct fetch *fetch = update->result ? pool_get(&engine_pool, sizeof *fetch) : NULL;
    if (unlikely(update->result && !fetch))
        return error_no_memory("a note of a result");
    const int64_t least = update_least_room(update), from = update->done;
    link->fill += update_encode(update, link->batch + link->fill,
                                (struct room){max64(link->room, least) - link->fill,
                                              max64(link->reply_max, least) - link->fetching});
    if (fetch)
        link_add_fetch(link, fetch, update, from);
    if (update_left(update) == 0 && update->counter == NO_COUNTER)
        return MPI_SUCCESS;
    return link_signal(link, update_signal(update, 0));
}

/* Sends the next `bytes` of an update for one block, if there is room now. */
static bool link_try_stream(const struct link *link, const struct update *update, int64_t bytes,
                            struct zcopy *zcopy)
{
    struct header header = link_header(link, update_signal(update, bytes));
    header_address(&header, update->offset + update->done, update->code);
    struct source source;
    source_init(&source, update->origin, 1);
    source_skip(&source, update->done);
    return packet_post(link->peer, &header, &source, bytes, zcopy);
}

/* Sends one packet of it, behind any batch. */
static int link_stream(struct link *link, struct update *update, struct zcopy *zcopy)
{
    const int64_t bytes = update_portion(
        update, max64(channel_chunk(link->window->channel, link->peer), update_least_room(update)));
    struct wait wait = {0};
    while (!link_try_release(link) || !link_try_stream(link, update, bytes, zcopy))
        TRY(link_wait(link, &wait));
    update->done += bytes;
    link->is_dirty = true;
    return MPI_SUCCESS;
}

/* A packet's length must be known when it is claimed, so scattered targets go by way of batches. */
static int link_step(struct link *link, struct update *update, struct zcopy *zcopy)
{
    /* A notification goes at once, so it gains from a batch only by sharing the packet. */
    const bool is_urgent = update->counter != NO_COUNTER && !link->batch;
    if (!update->shape && !update->result && update->form == RECORD_BLOCK &&
        (is_urgent || update_left(update) > link->short_max))
        return link_stream(link, update, zcopy);
    return link_gather(link, update);
}

OUT_OF_LINE int link_send(struct link *link, struct update update)
{
    if (unlikely(link->peer->failure))
        return peer_error(link->peer, link->rank);
    struct zcopy zcopy = {0};
    link->window->senders++;
    int code = link_step(link, &update, &zcopy);
    while (code == MPI_SUCCESS && update_left(&update) > 0) {
        /* The helper stands back while this thread is in the engine, so serve arrivals here. */
        for (int pass = 0; pass < SERVING_PASSES && engine_progress(); pass++)
            continue;
        code = link_step(link, &update, &zcopy);
    }
    for (struct wait wait = {0}; zcopy.count > 0;)
        engine_wait(&wait);
    link->window->senders--;
    return code;
}

OUT_OF_LINE struct link *link_create(struct window *window, int rank)
{
    struct link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    struct peer *peer = channel_peer(window->channel, rank);
    const int64_t room = min64(channel_chunk(window->channel, peer), window->batch_room);
    const int64_t batch_bytes = peer->transport->shares_memory ? min64(room, SHARED_BATCH) : room;
    *link = (struct link){.short_max = batch_bytes / 4,
                          .batch_bytes = batch_bytes,
                          .reply_max = room,
                          .window = window,
                          .peer = peer,
                          .rank = rank,
                          .previous = window->last_link};
    list_init(&link->waiting);
    list_init(&link->fetches);
    list_init(&link->replies);
    work_init(&link->answer, link_try_answer);
    return window->links[rank] = window->last_link = link;
}

/* Batches are smaller where there are many targets, so that more of them can have one. */
void links_open(struct window *window)
{
    const int64_t budget = window->channel->settings.buffer;
    window->batch_room = max64(min64(budget / window->size, BATCH_MAX), PAYLOAD_FLOOR);
    window->batches_left = max64(budget / window->batch_room, 1);
    list_init(&window->waiting);
    work_init(&window->expiry, links_expire);
}

void links_close(struct window *window)
{
    while (window->last_link) {
        struct link *link = window->last_link;
        window->last_link = link->previous;
        if (link->batch)
            link_drop_batch(link);
        list_for_each (member, &link->fetches)
            link_drop_fetch(link, container_of(member, struct fetch, member));
        list_for_each (member, &link->replies)
            reply_free(container_of(member, struct reply, member));
        work_cancel(&link->answer);
        free(link);
    }
}
