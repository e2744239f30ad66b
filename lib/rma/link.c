/* Sends updates: short ones gathered into batches, long blocks straight from the origin. */
#include "rma/link.h"

#include "engine/packet.h"
#include "util/pool.h"
#include "util/stats.h"

#include <stdlib.h>

/* While updates are streaming out, unfilled batches are sent this often, and no oftener. */
enum { BATCH_DELAY = 250 * MICROSECOND };

/* A packet in shared memory costs little, and smaller ones let the target start sooner. */
enum { SHARED_BATCH = 16 * KIB };

/* Enough to make a system call's cost small beside that of the copying. */
enum { BATCH_MAX = 256 * KIB };

static const struct signal no_signal;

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
    link->fill = link->room = 0;
    list_remove(&link->waiting);
    if (list_is_empty(&window->waiting))
        chore_cancel(&window->expiry);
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
    struct source source;
    source_init_block(&source, address_add(link->batch, skip), link->fill - skip);
    if (!packet_post(link->peer, &header, &source, source.bytes, NULL))
        return false;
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

static bool links_expire(struct chore *chore)
{
    struct window *window = container_of(chore, struct window, expiry);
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

static bool link_try_answer(struct chore *chore)
{
    struct link *link = container_of(chore, struct link, answer);
    struct header header =
        link_header(link, (struct signal){.flags = link->is_refused ? FLAG_REFUSAL : FLAG_ANSWER});
    header.value = link->owed;
    if (packet_post_header(link->peer, header)) {
        link->owed = 0;
    } else if (!link->peer->failure) {
        chore_schedule(chore);
        return false;
    }
    chore_cancel(chore);
    if (unlikely(link->is_refused))
        peer_fail(link->peer, "it sent a malformed one-sided packet");
    return true;
}

void link_answer(struct link *link)
{
    link->owed++;
    link_try_answer(&link->answer);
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
    chore_schedule(&window->expiry);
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
    TRY(link_open_batch(link));
    const int64_t room = max64(link->room, update_least_room(update));
    link->fill += update_encode(update, link->batch + link->fill, room - link->fill);
    link->is_dirty = true;
    if (update_left(update) == 0 && update->counter == NO_COUNTER)
        return MPI_SUCCESS;
    return link_signal(link, update_signal(update, 0));
}

/* Sends the next `bytes` of an update for one block, if there is room now. */
static bool link_try_stream(const struct link *link, const struct update *update, int64_t bytes,
                            struct loan *loan)
{
    struct header header = link_header(link, update_signal(update, bytes));
    header_address(&header, update->offset + update->done, update->code);
    struct source source;
    source_init(&source, &update->origin, 1);
    source_skip(&source, update->done);
    return packet_post(link->peer, &header, &source, bytes, loan);
}

/* Sends one packet of it, behind any batch. */
static int link_stream(struct link *link, struct update *update, struct loan *loan)
{
    const int64_t bytes = update_portion(
        update, max64(channel_chunk(link->window->channel, link->peer), update_least_room(update)));
    struct wait wait = {0};
    while (!link_try_release(link) || !link_try_stream(link, update, bytes, loan))
        TRY(link_wait(link, &wait));
    update->done += bytes;
    link->is_dirty = true;
    return MPI_SUCCESS;
}

/* A packet's length must be known when it is claimed, so scattered targets go by way of batches. */
static int link_step(struct link *link, struct update *update, struct loan *loan)
{
    /* A notification goes at once, so it gains from a batch only by sharing the packet. */
    const bool is_urgent = update->counter != NO_COUNTER && !link->batch;
    if (!update->shape && (is_urgent || update_left(update) > link->short_max))
        return link_stream(link, update, loan);
    return link_gather(link, update);
}

OUT_OF_LINE int link_send(struct link *link, struct update update)
{
    if (unlikely(link->peer->failure))
        return peer_error(link->peer, link->rank);
    struct loan loan = {0};
    link->window->senders++;
    int code = link_step(link, &update, &loan);
    while (code == MPI_SUCCESS && update_left(&update) > 0) {
        /* The helper stands back while this thread is in the engine, so serve arrivals here. */
        for (int pass = 0; pass < SERVING_PASSES && engine_progress(); pass++)
            continue;
        code = link_step(link, &update, &loan);
    }
    for (struct wait wait = {0}; loan.count > 0;)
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
                          .window = window,
                          .peer = peer,
                          .rank = rank,
                          .previous = window->last_link};
    list_init(&link->waiting);
    chore_init(&link->answer, link_try_answer);
    return window->links[rank] = window->last_link = link;
}

/* Batches are smaller where there are many targets, so that more of them can have one. */
void links_open(struct window *window)
{
    const int64_t budget = window->channel->settings.buffer;
    window->batch_room = max64(min64(budget / window->size, BATCH_MAX), PAYLOAD_FLOOR);
    window->batches_left = max64(budget / window->batch_room, 1);
    list_init(&window->waiting);
    chore_init(&window->expiry, links_expire);
}

void links_close(struct window *window)
{
    while (window->last_link) {
        struct link *link = window->last_link;
        window->last_link = link->previous;
        if (link->batch)
            link_drop_batch(link);
        chore_cancel(&link->answer);
        free(link);
    }
}
