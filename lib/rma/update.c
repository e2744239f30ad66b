/* Cuts an update into records, between elements, so that each packet can be applied by itself. */
#include "rma/update.h"

#include "transport/transport.h"

#include <stdlib.h>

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
    const int64_t blocks = update->origin.layout->basic ? 2 : MIXED_BLOCKS_MAX;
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

static bool update_apply(struct update *update, const struct region *region)
{
    const char *block = view_block(&update->origin);
    if (block && !update->shape)
        return region_apply_block(region, update->offset, update->code, block, update->bytes);
    char records[SCRATCH_BYTES];
    while (update_left(update) > 0)
        if (!region_apply_records(region, records, update_encode(update, records, sizeof records)))
            return false;
    return true;
}

/* Errs towards true. */
static bool update_reads_its_target(const struct update *update, const struct region *region)
{
    const struct view *origin = &update->origin;
    const int64_t reach = (origin->count - 1) * origin->layout->extent;
    const int64_t start = (intptr_t)origin->base - (intptr_t)region->base - update->offset;
    const int64_t low = update->shape ? update->shape->low : 0;
    const int64_t high = update->shape ? update->shape->high : update->bytes;
    const int64_t overhang = kernel_from_code((uint64_t)update->code)->overhang;
    return start + min64(reach, 0) + origin->layout->true_lb < high + overhang &&
           start + max64(reach, 0) + origin->layout->true_ub > low;
}

OUT_OF_LINE int update_apply_here(struct update update, const struct region *region)
{
    static const struct layout byte = {.size = 1, .extent = 1, .true_ub = 1, .dense = true};
    if (update.bytes == 0)
        return MPI_SUCCESS;
    char *copy = NULL;
    if (unlikely(update_reads_its_target(&update, region))) {
        copy = malloc((size_t)update.bytes);
        if (!copy)
            return error_no_memory("a copy of an origin that overlaps its target");
        view_pack(&update.origin, 0, copy, update.bytes);
        update.origin = (struct view){.base = copy, .layout = &byte, .count = update.bytes};
    }
    const bool applied = update_apply(&update, region);
    free(copy);
    return applied ? MPI_SUCCESS : error_set(MPI_ERR_INTERN, "an update left the window");
}
