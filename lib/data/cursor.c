/* Walks any stretch of a shape. It keeps no state between walks, so packets may come in any order:
 * finding a place takes a division or a binary search for each level of the shape. */
#include "data/cursor.h"

#include "util/base.h"
#include "util/list.h"

#include <stdlib.h>
#include <string.h>

/* Small elements of a few blocks are taken member by member, in tiles that stay in cache. */
enum { FEW_BLOCKS = 8, SMALL_BYTES = 256, TILE_COPIES = 128 };

/* A stretch [from, from + bytes) of some shape, which lies at `offset` in memory, and the place of
   that stretch in the whole walk. */
struct byte_range {
    int64_t from, bytes;
    int64_t offset, position;
};

/* Each of these uses up the stretch. */
static void walk_copies(struct cursor *cursor, const struct shape *inner, int64_t stride,
                        const int *indices, struct byte_range *rest);
static void walk_spans(struct cursor *cursor, const struct shape *shape, struct byte_range *rest);

static bool shape_is_run(const struct shape *shape)
{
    return shape->kind == SHAPE_REPEAT && shape->inner->kind == SHAPE_BLOCK;
}

static struct run shape_run(const struct shape *shape)
{
    const int64_t size = shape->inner->size;
    return (struct run){shape->count, size, shape->stride, size, shape->indices};
}

ALWAYS_INLINE void walk(struct cursor *cursor, const struct shape *shape, struct byte_range *range)
{
    range->offset += shape->offset;
    if (shape->kind == SHAPE_BLOCK) {
        const struct run run = {1, range->bytes, range->bytes, range->bytes, NULL};
        cursor->visit(cursor, &run, range->offset + range->from, range->position);
    } else if (shape->kind != SHAPE_REPEAT) {
        walk_spans(cursor, shape, range);
    } else if (shape_is_run(shape) && range->bytes == shape->size) {
        const struct run run = shape_run(shape);
        cursor->visit(cursor, &run, range->offset + shape->inner->offset, range->position);
    } else {
        walk_copies(cursor, shape->inner, shape->stride, shape->indices, range);
    }
}

static void range_advance(struct byte_range *range, int64_t bytes)
{
    range->from += bytes;
    range->position += bytes;
    range->bytes -= bytes;
}

/* Turns each block of one copy into a run through that block of many copies. */
struct crosswise {
    struct cursor cursor;
    struct cursor *outer;
    struct run copies;
};

static void crosswise_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                            int64_t position)
{
    struct crosswise *crosswise = container_of(cursor, struct crosswise, cursor);
    crosswise->copies.bytes = run->bytes;
    for (int64_t i = 0; i < run->count; i++)
        crosswise->outer->visit(crosswise->outer, &crosswise->copies, offset + run_place(run, i),
                                position + run->step * i);
}

/* Each copy is one and the same run, such as a row of a face. */
static void walk_rows(struct cursor *cursor, const struct shape *row, const struct run *copies,
                      int64_t offset, int64_t position)
{
    const struct run run = shape_run(row);
    offset += row->offset + row->inner->offset;
    for (int64_t i = 0; i < copies->count; i++)
        cursor->visit(cursor, &run, offset + run_place(copies, i), position + copies->step * i);
}

static void walk_tile(struct cursor *cursor, const struct shape *inner, const struct run *copies,
                      int64_t offset, int64_t position)
{
    struct crosswise crosswise = {{.visit = crosswise_visit}, cursor, *copies};
    walk(&crosswise.cursor, inner, &(struct byte_range){0, inner->size, offset, position});
}

/* Visits as many whole copies of `inner` as there is a quick way for, and says how many. */
static int64_t walk_whole_copies(struct cursor *cursor, const struct shape *inner,
                                 struct run *copies, int64_t offset, int64_t position)
{
    if (inner->kind == SHAPE_BLOCK) {
        cursor->visit(cursor, copies, offset + inner->offset, position);
    } else if (cursor->interleaves && inner->blocks <= FEW_BLOCKS && inner->size <= SMALL_BYTES &&
               copies->count > FEW_BLOCKS) {
        copies->count = min64(copies->count, TILE_COPIES);
        walk_tile(cursor, inner, copies, offset, position);
    } else if (shape_is_run(inner)) {
        walk_rows(cursor, inner, copies, offset, position);
    } else {
        return 0;
    }
    return copies->count;
}

static void walk_copies(struct cursor *cursor, const struct shape *inner, int64_t stride,
                        const int *indices, struct byte_range *rest)
{
    const int64_t size = inner->size;
    int64_t copy = rest->from / size;
    for (int64_t within = rest->from % size; rest->bytes > 0; within = 0) {
        struct run copies = {rest->bytes / size, size, stride, size,
                             indices ? indices + copy : NULL};
        const int64_t offset = rest->offset + (indices ? 0 : stride * copy);
        const int64_t count =
            within == 0 && copies.count > 0
                ? walk_whole_copies(cursor, inner, &copies, offset, rest->position)
                : 0;
        const int64_t bytes = count > 0 ? count * size : min64(rest->bytes, size - within);
        if (count == 0)
            walk(cursor, inner,
                 &(struct byte_range){within, bytes, offset + run_place(&copies, 0),
                                      rest->position});
        range_advance(rest, bytes);
        copy += max64(count, 1);
    }
}

static int64_t span_start(const struct shape *shape, int64_t span)
{
    return shape->starts                ? shape->starts[span]
           : shape->kind == SHAPE_SPANS ? span
                                        : shape->places[span];
}

/* The last span that starts at or before `start`. */
static int64_t span_find(const struct shape *shape, int64_t start)
{
    int64_t low = 0;
    for (int64_t high = start == 0 ? 1 : shape->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (span_start(shape, middle) <= start)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void walk_spans(struct cursor *cursor, const struct shape *shape, struct byte_range *rest)
{
    const bool is_sequence = shape->kind == SHAPE_SEQUENCE;
    const int64_t unit = is_sequence ? 1 : shape->inner->size;
    /* Then a span is just a longer block. */
    const bool is_dense = shape->inner->kind == SHAPE_BLOCK && shape->stride == unit;
    for (int64_t i = span_find(shape, rest->from / unit); rest->bytes > 0; i++) {
        const int64_t place = is_sequence      ? 0
                              : shape->indices ? shape->indices[i] * shape->scale
                                               : shape->places[i];
        struct byte_range part = {rest->from - span_start(shape, i) * unit,
                                  min64(rest->bytes, span_start(shape, i + 1) * unit - rest->from),
                                  rest->offset + place, rest->position};
        range_advance(rest, part.bytes);
        if (is_sequence)
            walk(cursor, &shape->inner[i], &part);
        else if (is_dense)
            walk(cursor, shape->inner, &part);
        else
            walk_copies(cursor, shape->inner, shape->stride, NULL, &part);
    }
}

OUT_OF_LINE void cursor_walk(struct cursor *cursor, const struct shape *shape, int64_t from,
                             int64_t bytes)
{
    if (bytes > 0)
        walk(cursor, shape, &(struct byte_range){.from = from, .bytes = bytes});
}

/* ---- The visitors that pack, reduce and fold ---- */

/* Prefetching pays where one index is on average FAR_LEAP bytes from the next. Over narrow
   blocks the processor runs far enough ahead by itself. */
enum { FAR_LEAP = 1 * MIB, LEAP_SAMPLES = 8, NARROW_MAX = 8 };
enum { PREFETCH_AHEAD = 64, PREFETCH_BATCH = 16 };

/* Incoming data is often in another core's cache, and a loop with little to do for each line does
   not ask for enough lines at a time. */
enum { PACKED_AHEAD = 2 * KIB };

/* Moves data between memory and a packet: out of memory if there is no kernel. */
struct mover {
    struct cursor cursor;
    const struct kernel *kernel;
    const char *base, *packed;
    bool copies_back; /* in a fold */
};

/* A few neighbours in the middle tell whether a list leaps about an array too large for the cache.
 */
static bool run_is_far_flung(const struct run *run)
{
    if (run->count < 2 * PREFETCH_AHEAD || run->bytes <= NARROW_MAX)
        return false;
    int64_t leaps = 0;
    for (int64_t i = run->count / 2; i < run->count / 2 + LEAP_SAMPLES; i++)
        leaps += llabs((int64_t)run->indices[i + 1] - run->indices[i]);
    return leaps / LEAP_SAMPLES * llabs(run->stride) > FAR_LEAP;
}

OUT_OF_LINE static void run_move_prefetching(const struct kernel *kernel, char *memory,
                                             char *packed, const struct run *run)
{
    struct run batch = *run;
    for (int64_t done = 0, fetched = 0; done < run->count; done += batch.count) {
        for (const int64_t end = min64(done + PREFETCH_AHEAD, run->count); fetched < end;
             fetched++) {
            const char *block = memory + run->stride * run->indices[fetched];
            __builtin_prefetch(block);
            __builtin_prefetch(block + run->bytes - 1);
        }
        batch.count = min64(PREFETCH_BATCH, run->count - done);
        batch.indices = run->indices + done;
        if (kernel)
            kernel->run(memory, packed + done * run->step, &batch);
        else
            run_pack(memory, packed + done * run->step, &batch);
    }
}

/* Asks for each stretch of the packet while it reduces the one before. */
OUT_OF_LINE static void run_reduce_ahead(const struct kernel *kernel, char *memory,
                                         const char *packed, const struct run *run)
{
    struct run batch = *run;
    const int64_t most = PACKED_AHEAD / run->step + 1, total = run->count * run->step;
    for (int64_t done = 0, fetched = PACKED_AHEAD; done < run->count; done += batch.count) {
        batch.count = min64(most, run->count - done);
        const int64_t end = min64((done + batch.count) * run->step + PACKED_AHEAD, total);
        for (; fetched < end; fetched += CACHE_LINE)
            __builtin_prefetch(packed + fetched);
        batch.indices = run->indices + done;
        kernel->run(memory, packed + done * run->step, &batch);
    }
}

void run_reduce(const struct kernel *kernel, char *memory, const char *packed,
                const struct run *run)
{
    if (run->count == 1 && !run->indices)
        kernel->block(memory, packed, run->bytes);
    else if (unlikely(run->indices && run_is_far_flung(run)))
        run_move_prefetching(kernel, memory, address_add(packed, 0), run);
    else if (run->indices && run->count * run->step > PACKED_AHEAD)
        run_reduce_ahead(kernel, memory, packed, run);
    else
        kernel->run(memory, packed, run);
}

static void mover_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                        int64_t position)
{
    const struct mover *mover = container_of(cursor, struct mover, cursor);
    char *memory = address_add(mover->base, offset), *packed = address_add(mover->packed, position);
    if (mover->kernel)
        run_reduce(mover->kernel, memory, packed, run);
    else if (run->count == 1 && !run->indices)
        memcpy(packed, memory, (size_t)run->bytes);
    else if (unlikely(run->indices && run_is_far_flung(run)))
        run_move_prefetching(NULL, memory, packed, run);
    else
        run_pack(memory, packed, run);
}

OUT_OF_LINE void shape_pack(const struct shape *shape, const char *base, int64_t from, char *packed,
                            int64_t bytes)
{
    struct mover mover = {{mover_visit, true}, NULL, base, packed, false};
    cursor_walk(&mover.cursor, shape, from, bytes);
}

OUT_OF_LINE void shape_reduce(const struct shape *shape, char *base, int64_t from,
                              const char *packed, int64_t bytes, const struct kernel *kernel)
{
    for (int64_t at = 0; at < min64(bytes, PACKED_AHEAD); at += CACHE_LINE)
        __builtin_prefetch(packed + at);
    struct mover mover = {{mover_visit, true}, kernel, base, packed, false};
    cursor_walk(&mover.cursor, shape, from, bytes);
}

/* This much is reduced and then copied back, while it is still in cache. */
enum { TILE_BYTES = 8 * KIB };

/* The other array stands in for packed data whose blocks are as far apart as those in memory. */
static void folder_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                         int64_t position)
{
    (void)position;
    const struct mover *folder = container_of(cursor, struct mover, cursor);
    const int64_t most = max64(1, TILE_BYTES / max64(run->bytes, CACHE_LINE));
    struct run tile = {.bytes = run->bytes, .stride = run->stride, .step = run->stride};
    for (int64_t done = 0; done < run->count; done += tile.count) {
        const int64_t at = offset + run_place(run, done);
        char *first = address_add(folder->base, at), *second = address_add(folder->packed, at);
        tile.count = run->indices ? 1 : min64(most, run->count - done);
        if (folder->kernel)
            run_reduce(folder->kernel, first, second, &tile);
        if (folder->copies_back)
            run_reduce(&copy_kernel, second, first, &tile);
    }
}

OUT_OF_LINE void shape_fold(const struct shape *shape, char *first, char *second,
                            const struct kernel *kernel)
{
    struct mover folder = {{folder_visit, true}, kernel, first, second, true};
    cursor_walk(&folder.cursor, shape, 0, shape->size);
}

OUT_OF_LINE void shape_reduce_alike(const struct shape *shape, char *into, const char *from,
                                    const struct kernel *kernel)
{
    struct mover folder = {{folder_visit, true}, kernel, into, from, false};
    cursor_walk(&folder.cursor, shape, 0, shape->size);
}
