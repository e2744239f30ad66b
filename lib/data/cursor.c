/* Walks any stretch of a shape. It keeps no state between walks, so packets may come in any order:
 * finding a place takes a division or a binary search for each level of the shape. */
#include "data/cursor.h"

#include "data/loops.h"
#include "util/base.h"
#include "util/list.h"

/* Small elements of a few blocks are taken member by member, in tiles that stay in cache. */
enum { FEW_BLOCKS = 8, SMALL_BYTES = 256, TILE_COPIES = 128 };

/* A stretch [from, from + bytes) of some shape, which lies at `offset` in memory, and the place of
   that stretch in the whole walk. */
struct stretch {
    int64_t from, bytes;
    int64_t offset, position;
};

/* Each of these uses up the stretch. */
static void walk_copies(struct cursor *cursor, const struct shape *inner, int64_t stride,
                        const int *indices, struct stretch *rest);
static void walk_spans(struct cursor *cursor, const struct shape *shape, struct stretch *rest);

static bool shape_is_run(const struct shape *shape)
{
    return shape->kind == SHAPE_REPEAT && shape->inner->kind == SHAPE_BLOCK;
}

static struct run shape_run(const struct shape *shape)
{
    const int64_t size = shape->inner->size;
    return (struct run){shape->count, size, shape->stride, size, shape->indices};
}

ALWAYS_INLINE void walk(struct cursor *cursor, const struct shape *shape, struct stretch *stretch)
{
    stretch->offset += shape->offset;
    if (shape->kind == SHAPE_BLOCK) {
        const struct run run = {1, stretch->bytes, stretch->bytes, stretch->bytes, NULL};
        cursor->visit(cursor, &run, stretch->offset + stretch->from, stretch->position);
    } else if (shape->kind != SHAPE_REPEAT) {
        walk_spans(cursor, shape, stretch);
    } else if (shape_is_run(shape) && stretch->bytes == shape->size) {
        const struct run run = shape_run(shape);
        cursor->visit(cursor, &run, stretch->offset + shape->inner->offset, stretch->position);
    } else {
        walk_copies(cursor, shape->inner, shape->stride, shape->indices, stretch);
    }
}

static void stretch_advance(struct stretch *stretch, int64_t bytes)
{
    stretch->from += bytes;
    stretch->position += bytes;
    stretch->bytes -= bytes;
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
    walk(&crosswise.cursor, inner, &(struct stretch){0, inner->size, offset, position});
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
                        const int *indices, struct stretch *rest)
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
                 &(struct stretch){within, bytes, offset + run_place(&copies, 0), rest->position});
        stretch_advance(rest, bytes);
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

static void walk_spans(struct cursor *cursor, const struct shape *shape, struct stretch *rest)
{
    const bool is_sequence = shape->kind == SHAPE_SEQUENCE;
    const int64_t unit = is_sequence ? 1 : shape->inner->size;
    /* Then a span is just a longer block. */
    const bool is_dense = shape->inner->kind == SHAPE_BLOCK && shape->stride == unit;
    for (int64_t i = span_find(shape, rest->from / unit); rest->bytes > 0; i++) {
        const int64_t place = is_sequence      ? 0
                              : shape->indices ? shape->indices[i] * shape->scale
                                               : shape->places[i];
        struct stretch part = {rest->from - span_start(shape, i) * unit,
                               min64(rest->bytes, span_start(shape, i + 1) * unit - rest->from),
                               rest->offset + place, rest->position};
        stretch_advance(rest, part.bytes);
        if (is_sequence)
            walk(cursor, &shape->inner[i], &part);
        else if (is_dense)
            walk(cursor, shape->inner, &part);
        else
            walk_copies(cursor, shape->inner, shape->stride, NULL, &part);
    }
}

void cursor_walk(struct cursor *cursor, const struct shape *shape, int64_t from, int64_t bytes)
{
    if (bytes > 0)
        walk(cursor, shape, &(struct stretch){.from = from, .bytes = bytes});
}
