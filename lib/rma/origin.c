/* The origin's side: makes updates into records, and sends them. */
#include "rma/origin.h"

#include "engine/packet.h"
#include "transport/transport.h"
#include "util/pool.h"
#include "util/stats.h"

#include <stdlib.h>

/* ---- Records, cut between elements so that each packet can be applied by itself ---- */

enum {
    RECORD_BYTES = sizeof(struct record),
    REPEAT_BYTES = sizeof(struct record) + sizeof(struct repeat),
    BLOCK_OVERHEAD = REPEAT_BYTES + sizeof(int), /* the most that one block adds to its data */

    /* A datatype of several basic types travels in whole elements if they are small. In a larger
       one nothing tells where the values end, but none that is aligned crosses such a boundary. */
    MIXED_GRAIN_MAX = 256,
    MIXED_BLOCKS_MAX = 32,
    VALUE_ALIGNMENT = 32,

    SCRATCH_BYTES = 8 * KIB,
};

_Static_assert(MIXED_GRAIN_MAX + VALUE_ALIGNMENT + MIXED_BLOCKS_MAX * BLOCK_OVERHEAD <=
                   PAYLOAD_FLOOR,
               "every packet has room for a grain");

struct encoder {
    struct cursor cursor;
    struct update *update;
    char *records;
    int64_t used, room;
    bool full; /* a walk cannot be stopped, so the remaining runs are ignored */
};

OUT_OF_LINE int64_t update_mixed_grain(const struct layout *layout)
{
    const bool is_small =
        layout->size <= MIXED_GRAIN_MAX && layout->shape->blocks <= MIXED_BLOCKS_MAX;
    return is_small ? max64(layout->size, 1) : 1;
}

int64_t update_least_room(const struct update *update)
{
    /* A pair, such as MPI_SHORT_INT, may be two blocks. */
    const int64_t blocks = update->origin->layout->basic ? 2 : MIXED_BLOCKS_MAX;
    return update->grain + VALUE_ALIGNMENT + min64(blocks, update->grain) * BLOCK_OVERHEAD;
}

/* How much of a block at `offset`, which is too long for `room`, can go now. */
static int64_t update_cut(const struct update *update, int64_t offset, int64_t room)
{
    const int64_t excess = update->grain > 1 ? (update->done + room) % update->grain
                                             : (offset + room) % VALUE_ALIGNMENT;
    return room > 0 ? max64(room - excess, 0) : 0;
}

/* For a target that is one block: how much of the rest to put in `room` bytes. */
static int64_t update_portion(const struct update *update, int64_t room)
{
    const int64_t left = update_left(update);
    return left <= room ? left : update_cut(update, update->offset + update->done, room);
}

static void encoder_add_block(struct encoder *encoder, int64_t offset, int64_t bytes)
{
    const int64_t room = encoder->room - encoder->used - RECORD_BYTES;
    if (bytes > room) {
        encoder->full = true;
        bytes = update_cut(encoder->update, offset, room);
    }
    if (bytes > 0)
        encoder->used +=
            update_encode_block(encoder->update, encoder->records + encoder->used, offset, bytes);
}

static void encoder_append(struct encoder *encoder, const void *fields, int64_t bytes)
{
    memcpy(encoder->records + encoder->used, fields, (size_t)bytes);
    encoder->used += bytes;
}

static void encoder_add_repeat(struct encoder *encoder, int64_t offset, const struct run *run,
                               int64_t count)
{
    const struct record record = {.offset = offset,
                                  .bytes = (uint32_t)run->bytes,
                                  .code = (uint16_t)encoder->update->code,
                                  .form = run->indices ? RECORD_INDEXED : RECORD_STRIDED};
    const struct repeat repeat = {.stride = run->stride, .count = count};
    encoder_append(encoder, &record, sizeof record);
    encoder_append(encoder, &repeat, sizeof repeat);
    if (run->indices)
        encoder_append(encoder, run->indices, count * (int64_t)sizeof(int));
    update_read(encoder->update, encoder->records + encoder->used, count * run->bytes);
    encoder->used += count * run->bytes;
}

static void encoder_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                          int64_t position)
{
    (void)position;
    struct encoder *encoder = container_of(cursor, struct encoder, cursor);
    if (encoder->full || run->count == 0)
        return;
    offset += encoder->update->offset;
    const int64_t each = run->bytes + (run->indices ? (int64_t)sizeof(int) : 0);
    const int64_t room = encoder->room - encoder->used - REPEAT_BYTES;
    const int64_t count = run->count * each <= room ? run->count : max64(room / each, 1);
    if (count > 1)
        encoder_add_repeat(encoder, offset, run, count);
    else
        encoder_add_block(encoder, offset + (run->indices ? run->indices[0] * run->stride : 0),
                          run->bytes);
    encoder->full |= count < run->count;
}

static int64_t update_encode_shape(struct update *update, char *records, int64_t room)
{
    const int64_t from = update->done;
    int64_t bytes = min64(update_left(update), round_up(room, update->grain));
    while (bytes > 0) {
        struct encoder encoder = {.cursor.visit = encoder_visit, .update = update, .room = room};
        encoder.records = records;
        cursor_walk(&encoder.cursor, update->shape, from, bytes);
        const int64_t excess = update->done % update->grain;
        if (excess == 0)
            return encoder.used;
        /* The room ran out between two blocks of one element: go again, without that element. */
        bytes = update->done - excess - from;
        update->done = from;
    }
    return 0;
}

int64_t update_encode(struct update *update, char *records, int64_t room)
{
    if (update->shape)
        return update_encode_shape(update, records, room);
    const int64_t bytes = update_portion(update, room - RECORD_BYTES);
    const int64_t offset = update->offset + update->done;
    return bytes > 0 ? update_encode_block(update, records, offset, bytes) : 0;
}

static bool update_apply(struct update *update, const struct window_memory *memory)
{
    const char *block = view_block(update->origin);
    if (block && !update->shape)
        return memory_apply_block(memory, update->offset, update->code, block, update->bytes);
    char records[SCRATCH_BYTES];
    while (update_left(update) > 0)
        if (!memory_apply_records(memory, records, update_encode(update, records, sizeof records)))
            return false;
    return true;
}

/* Errs towards true. */
static bool update_reads_its_target(const struct update *update, const struct window_memory *memory)
{
    const struct view *origin = update->origin;
    const int64_t reach = (origin->count - 1) * origin->layout->extent;
    const int64_t start = (intptr_t)origin->base - (intptr_t)memory->base - update->offset;
    const int64_t low = update->shape ? update->shape->low : 0;
    const int64_t high = update->shape ? update->shape->high : update->bytes;
    const int64_t overhang = kernel_from_code((uint64_t)update->code)->overhang;
    return start + min64(reach, 0) + origin->layout->true_lb < high + overhang &&
           start + max64(reach, 0) + origin->layout->true_ub > low;
}

OUT_OF_LINE int update_apply_here(struct update update, const struct window_memory *memory)
{
    static const struct layout byte = {.size = 1, .extent = 1, .true_ub = 1, .dense = true};
    if (update.bytes == 0)
        return MPI_SUCCESS;
    struct view copied;
    char *copy = NULL;
    if (unlikely(update_reads_its_target(&update, memory))) {
        copy = malloc((size_t)update.bytes);
        if (!copy)
            return error_no_memory("a copy of an origin that overlaps its target");
        view_pack(update.origin, 0, copy, update.bytes);
        copied = (struct view){.base = copy, .layout = &byte, .count = update.bytes};
        update.origin = &copied;
    }
    const bool applied = update_apply(&update, memory);
    free(copy);
    return applied ? MPI_SUCCESS : error_set(MPI_ERR_INTERN, "an update left the window");
}

/* ---- Links: short updates go in batches, and long blocks straight from the origin ---- */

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

static bool link_try_answer(struct pending_work *work)
{
    struct link *link = container_of(work, struct link, answer);
    struct header header =
        link_header(link, (struct signal){.flags = link->is_refused ? FLAG_REFUSAL : FLAG_ANSWER});
    header.value = link->owed;
    if (packet_post_header(link->peer, header)) {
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
    if (!update->shape && (is_urgent || update_left(update) > link->short_max))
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
                          .window = window,
                          .peer = peer,
                          .rank = rank,
                          .previous = window->last_link};
    list_init(&link->waiting);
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
        work_cancel(&link->answer);
        free(link);
    }
}
