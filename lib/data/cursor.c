/* Walks any stretch of a shape. It keeps no state between walks, so packets may come in any order:
 * finding a place takes a division or a binary search for each level of the shape. */
#include "data/cursor.h"

#include "util/base.h"
#include "util/list.h"

/* Elements of at most FEW_BLOCKS blocks are taken member by member, in tiles that stay in cache. */
enum { FEW_BLOCKS = 8, TILE_COPIES = 128 };

/* A stretch [from, from + bytes) of some shape, which lies at `offset` in memory, and the place of
   that stretch in the whole walk. */
struct stretch {
    int64_t from, bytes;
    int64_t offset, position;
};

static void walk(struct cursor *cursor, const struct shape *shape, struct stretch stretch);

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
        crosswise->outer->visit(crosswise->outer, &crosswise->copies,
                                offset + run->stride * (run->indices ? run->indices[i] : i),
                                position + run->step * i);
}

/* Visits some whole copies of `inner`, at least one and at most copies.count, and says how many. */
static int64_t walk_whole_copies(struct cursor *cursor, const struct shape *inner,
                                 struct run copies, int64_t offset, int64_t position)
{
    if (inner->kind == SHAPE_BLOCK) {
        cursor->visit(cursor, &copies, offset + inner->offset, position);
        return copies.count;
    }
    copies.count = min64(copies.count, TILE_COPIES);
    struct crosswise crosswise = {{.visit = crosswise_visit}, cursor, copies};
    walk(&crosswise.cursor, inner, (struct stretch){0, inner->size, offset, position});
    return copies.count;
}

static void walk_copies(struct cursor *cursor, const struct shape *inner, int64_t stride,
                        const int *indices, struct stretch rest)
{
    const int64_t size = inner->size;
    const bool is_block = inner->kind == SHAPE_BLOCK;
    if (is_block && stride == size && !indices) {
        walk(cursor, inner, rest);
        return;
    }
    const bool in_runs = is_block || (cursor->interleaves && inner->blocks <= FEW_BLOCKS &&
                                      rest.bytes > FEW_BLOCKS * size);
    int64_t copy = rest.from / size;
    for (int64_t within = rest.from % size; rest.bytes > 0; within = 0) {
        if (in_runs && within == 0 && rest.bytes >= size) {
            const struct run copies = {rest.bytes / size, size, stride, size,
                                       indices ? indices + copy : NULL};
            const int64_t offset = rest.offset + (indices ? 0 : stride * copy);
            const int64_t count = walk_whole_copies(cursor, inner, copies, offset, rest.position);
            stretch_advance(&rest, count * size);
            copy += count;
        } else {
            const int64_t bytes = min64(rest.bytes, size - within);
            const int64_t offset = rest.offset + stride * (indices ? indices[copy] : copy);
            walk(cursor, inner, (struct stretch){within, bytes, offset, rest.position});
            stretch_advance(&rest, bytes);
            copy++;
        }
    }
}

/* The last span that starts at or before `start`. */
static int64_t span_find(const struct shape *shape, int64_t start)
{
    int64_t low = 0;
    for (int64_t high = start == 0 ? 1 : shape->count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (shape->spans[middle].start <= start)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void walk_spans(struct cursor *cursor, const struct shape *shape, struct stretch rest)
{
    const bool is_sequence = shape->kind == SHAPE_SEQUENCE;
    const int64_t unit = is_sequence ? 1 : shape->inner->size;
    for (int64_t i = span_find(shape, rest.from / unit); rest.bytes > 0; i++) {
        const struct span *span = &shape->spans[i];
        const struct stretch part = {rest.from - span->start * unit,
                                     min64(rest.bytes, span[1].start * unit - rest.from),
                                     rest.offset + span->place * shape->scale, rest.position};
        if (is_sequence)
            walk(cursor, &shape->inner[i], part);
        else
            walk_copies(cursor, shape->inner, shape->stride, NULL, part);
        stretch_advance(&rest, part.bytes);
    }
}

static inline void walk(struct cursor *cursor, const struct shape *shape, struct stretch stretch)
{
    stretch.offset += shape->offset;
    if (shape->kind == SHAPE_BLOCK) {
        const struct run run = {1, stretch.bytes, stretch.bytes, stretch.bytes, NULL};
        cursor->visit(cursor, &run, stretch.offset + stretch.from, stretch.position);
    } else if (shape->kind == SHAPE_REPEAT) {
        walk_copies(cursor, shape->inner, shape->stride, shape->indices, stretch);
    } else {
        walk_spans(cursor, shape, stretch);
    }
}

void cursor_walk(struct cursor *cursor, const struct shape *shape, int64_t from, int64_t bytes)
{
    if (bytes > 0)
        walk(cursor, shape, (struct stretch){.from = from, .bytes = bytes});
}

struct packer {
    struct cursor cursor;
    const char *base;
    char *packed;
};

static void packer_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                         int64_t position)
{
    const struct packer *packer = container_of(cursor, struct packer, cursor);
    run_pack(address_add(packer->base, offset), packer->packed + position, run);
}

void shape_pack(const struct shape *shape, const char *base, int64_t from, char *packed,
                int64_t bytes)
{
    struct packer packer = {{packer_visit, true}, base, NULL};
    packer.packed = packed;
    cursor_walk(&packer.cursor, shape, from, bytes);
}

struct combiner {
    struct cursor cursor;
    const struct kernel *kernel;
    const char *base, *packed;
};

static void combiner_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                           int64_t position)
{
    const struct combiner *combiner = container_of(cursor, struct combiner, cursor);
    char *memory = address_add(combiner->base, offset);
    if (run->count == 1 && !run->indices)
        combiner->kernel->block(memory, combiner->packed + position, run->bytes);
    else
        combiner->kernel->run(memory, combiner->packed + position, run);
}

void shape_reduce(const struct shape *shape, char *base, int64_t from, const char *packed,
                  int64_t bytes, const struct kernel *kernel)
{
    struct combiner combiner = {{combiner_visit, true}, kernel, address_add(base, 0), packed};
    cursor_walk(&combiner.cursor, shape, from, bytes);
}
