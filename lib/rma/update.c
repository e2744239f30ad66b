/* Makes an update into records, or carries it out on memory that is mapped here. */
#include "rma/update.h"

#include "transport/transport.h"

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

    TILE_BYTES = 8 * KIB,
};

_Static_assert(MIXED_GRAIN_MAX + VALUE_ALIGNMENT + MIXED_BLOCKS_MAX * BLOCK_OVERHEAD <=
                   PAYLOAD_FLOOR,
               "every packet has room for a grain");

struct encoder {
    struct cursor cursor;
    struct update *update;
    char *records;
    int64_t used;
    struct room room;
    int64_t from; /* how much of the update was done before */
    bool full;    /* a walk cannot be stopped, so the remaining runs are ignored */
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
    const int64_t blocks = update->is_mixed ? MIXED_BLOCKS_MAX : 2;
    return update->grain + VALUE_ALIGNMENT + min64(blocks, update->grain) * BLOCK_OVERHEAD;
}

/* How much of a block at `offset`, which is too long for `room`, can go now. */
static int64_t update_cut(const struct update *update, int64_t offset, int64_t room)
{
    const int64_t excess = update->grain > 1 ? (update->done + room) % update->grain
                                             : (offset + room) % VALUE_ALIGNMENT;
    return room > 0 ? max64(room - excess, 0) : 0;
}

int64_t update_portion(const struct update *update, int64_t room)
{
    const int64_t left = update_left(update);
    return left <= room ? left : update_cut(update, update->offset + update->done, room);
}

/* How many more things fit, after `overhead`, that have `bytes` of data and `extra` beside it. */
static int64_t encoder_capacity(const struct encoder *encoder, int64_t overhead, int64_t bytes,
                                int64_t extra)
{
    const struct update *update = encoder->update;
    const int64_t room = encoder->room.records - encoder->used - overhead;
    const int64_t each = (update->origin ? bytes : 0) + extra;
    const int64_t sent = room < 0 ? 0 : each > 1 ? room / each : each == 1 ? room : INT32_MAX;
    return update->result
               ? min64(sent, (encoder->room.reply - (update->done - encoder->from)) / bytes)
               : sent;
}

static void encoder_add_block(struct encoder *encoder, int64_t offset, int64_t bytes)
{
    const int64_t overhead = RECORD_BYTES + (encoder->update->form == RECORD_SWAP ? bytes : 0);
    const int64_t room = encoder_capacity(encoder, overhead, 1, 0);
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
    const struct record record = update_record(encoder->update, offset, run->bytes,
                                               run->indices ? RECORD_INDEXED : RECORD_STRIDED);
    const struct repeat repeat = {.stride = run->stride, .count = count};
    encoder_append(encoder, &record, sizeof record);
    encoder_append(encoder, &repeat, sizeof repeat);
    if (run->indices)
        encoder_append(encoder, run->indices, count * (int64_t)sizeof(int));
    encoder->used +=
        update_read(encoder->update, encoder->records + encoder->used, count * run->bytes);
}

static void encoder_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                          int64_t position)
{
    (void)position;
    struct encoder *encoder = container_of(cursor, struct encoder, cursor);
    if (encoder->full || run->count == 0)
        return;
    offset += encoder->update->offset;
    const int64_t fit =
        encoder_capacity(encoder, REPEAT_BYTES, run->bytes, run->indices ? sizeof(int) : 0);
    const int64_t count = max64(min64(run->count, fit), 1);
    if (count > 1)
        encoder_add_repeat(encoder, offset, run, count);
    else
        encoder_add_block(encoder, offset + (run->indices ? run->indices[0] * run->stride : 0),
                          run->bytes);
    encoder->full |= count < run->count;
}

static int64_t update_encode_shape(const struct encoder *empty)
{
    struct update *update = empty->update;
    const int64_t from = update->done, room = encoder_capacity(empty, 0, 1, 0);
    int64_t bytes = min64(update_left(update), round_up(room, update->grain));
    while (bytes > 0) {
        struct encoder encoder = *empty;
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

int64_t update_encode(struct update *update, char *records, struct room room)
{
    struct encoder encoder = {
        .cursor.visit = encoder_visit, .update = update, .room = room, .from = update->done};
    encoder.records = records;
    if (update->shape)
        return update_encode_shape(&encoder);
    if (update_left(update) > 0)
        encoder_add_block(&encoder, update->offset + update->done, update_left(update));
    return encoder.used;
}

/* ---- Carrying one out, a tile at a time where the origin or the result has gaps ---- */

struct applier {
    struct cursor cursor;
    struct hold hold;
    int64_t offset;
    struct effect effect;
};

static void applier_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                          int64_t position)
{
    struct applier *applier = container_of(cursor, struct applier, cursor);
    if (run->count > 0)
        hold_apply_run(&applier->hold, applier->offset + offset, run,
                       effect_after(applier->effect, position));
}

static void update_apply_tiles(const struct update *update, const struct window_memory *memory)
{
    _Alignas(CACHE_LINE) char data[TILE_BYTES], old[TILE_BYTES];
    const struct view *origin = update->origin, *result = update->result;
    const char *origin_block = origin ? view_block(origin) : NULL;
    char *result_block = result ? view_block(result) : NULL;
    const bool packs = origin && !origin_block, unpacks = result && !result_block;
    const int64_t tile = packs || unpacks ? TILE_BYTES - TILE_BYTES % update->grain : update->bytes;
    const struct shape block = shape_block(update->bytes);
    struct applier applier = {{applier_visit, false},
                              {.memory = memory},
                              update->offset,
                              {kernel_table[update->code], NULL, NULL}};
    struct shape levels[BOX_AXES];
    for (int64_t done = 0, bytes; done < update->bytes; done += bytes) {
        bytes = min64(tile, update->bytes - done);
        if (packs)
            view_pack(origin, done, data, bytes);
        applier.effect.data = packs ? data : origin_block ? origin_block + done : NULL;
        applier.effect.old = unpacks ? old : result_block ? result_block + done : NULL;
        cursor_walk(&applier.cursor, update->shape ? update->shape : &block, done, bytes);
        if (unpacks)
            shape_reduce(view_shape(result, result->layout->shape, levels), result->base, done, old,
                         bytes, &copy_kernel);
    }
    hold_release(&applier.hold);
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

OUT_OF_LINE int update_apply_any(struct update update, const struct window_memory *memory)
{
    static const struct layout byte = {.size = 1, .extent = 1, .true_ub = 1, .dense = true};
    struct view copied;
    char *copy = NULL;
    if (update.origin && unlikely(update_reads_its_target(&update, memory))) {
        copy = malloc((size_t)update.bytes);
        if (!copy)
            return error_no_memory("a copy of an origin that overlaps its target");
        view_pack(update.origin, 0, copy, update.bytes);
        copied = (struct view){.base = copy, .layout = &byte, .count = update.bytes};
        update.origin = &copied;
    }
    update_apply_tiles(&update, memory);
    free(copy);
    return MPI_SUCCESS;
}
