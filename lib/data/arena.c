/* Chooses the fastest shape for a list of blocks: a stride, an index list, or spans. */
#include "data/arena.h"

#include "data/index_list.h"
#include "util/base.h"
#include "util/error.h"

#include <stdlib.h>

/* Blocks of unequal length are cut into equal grains, with an index each, if there are many blocks
   of a few grains: one tight loop then serves them all, with no branch to mispredict. */
enum { MANY_BLOCKS = 8, FEW_GRAINS = 16 };

struct allocation {
    struct allocation *next;
    struct index_list list;
    int64_t data[];
};

static struct allocation *arena_allocate(struct arena *arena, int64_t count, size_t size)
{
    struct allocation *allocation = calloc(1, sizeof(*allocation) + (size_t)count * size);
    if (allocation) {
        allocation->next = arena->allocations;
        arena->allocations = allocation;
    }
    return allocation;
}

static int arena_shapes(struct arena *arena, int64_t count, struct shape **shapes)
{
    struct allocation *allocation = arena_allocate(arena, count, sizeof(**shapes));
    if (!allocation)
        return error_no_memory("a datatype's layout");
    *shapes = (struct shape *)allocation->data;
    return MPI_SUCCESS;
}

static int arena_spans(struct arena *arena, int64_t count, struct span **spans)
{
    struct allocation *allocation = arena_allocate(arena, count + 1, sizeof(**spans));
    if (!allocation)
        return error_no_memory("a datatype's layout");
    *spans = (struct span *)allocation->data;
    return MPI_SUCCESS;
}

void arena_free(struct arena *arena)
{
    while (arena->allocations) {
        struct allocation *allocation = arena->allocations;
        arena->allocations = allocation->next;
        index_list_free(&allocation->list);
        free(allocation);
    }
}

int arena_repeat(struct arena *arena, struct shape *shape, int64_t count, int64_t stride)
{
    const struct shape inner = *shape;
    shape_repeat(shape, &inner, count, stride);
    if (shape->inner != &inner)
        return MPI_SUCCESS;
    struct shape *kept = NULL;
    shape->inner = NULL;
    TRY(arena_shapes(arena, 1, &kept));
    *kept = inner;
    shape->inner = kept;
    return MPI_SUCCESS;
}

static int64_t gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

/* Blocks of elements that lie `extent` apart, none of them empty. */
struct blocks {
    int64_t count, extent;
    int64_t *lengths, *places;
    int64_t elements;
    int64_t grain;     /* the elements that divide every length */
    int64_t low, high; /* bounds of the elements' places */
    int64_t scale;     /* the bytes that divide the distance between any two grains */
};

static void blocks_measure(struct blocks *blocks)
{
    blocks->low = blocks->high = blocks->places[0];
    for (int64_t i = 0; i < blocks->count; i++) {
        const int64_t first = blocks->places[i];
        const int64_t last = first + (blocks->lengths[i] - 1) * blocks->extent;
        blocks->elements += blocks->lengths[i];
        blocks->grain = gcd(blocks->lengths[i], blocks->grain);
        blocks->scale = gcd(first - blocks->places[0], blocks->scale);
        blocks->low = min64(blocks->low, min64(first, last));
        blocks->high = max64(blocks->high, max64(first, last));
    }
    if (blocks->elements > blocks->count * blocks->grain)
        blocks->scale = gcd(blocks->scale, blocks->grain * blocks->extent);
    blocks->scale = max64(blocks->scale, 1);
}

static bool blocks_suit_indices(const struct blocks *blocks)
{
    const int64_t grains = blocks->elements / blocks->grain;
    if ((blocks->high - blocks->low) / blocks->scale > INT32_MAX)
        return false;
    return grains == blocks->count ||
           (blocks->count > MANY_BLOCKS && grains <= blocks->count * FEW_GRAINS);
}

static int blocks_list_grains(const struct blocks *blocks, struct index_list *list)
{
    int *indices = calloc((size_t)(blocks->elements / blocks->grain), sizeof(*indices));
    if (!indices)
        return error_no_memory("a datatype's layout");
    int64_t count = 0;
    for (int64_t i = 0; i < blocks->count; i++)
        for (int64_t j = 0; j < blocks->lengths[i]; j += blocks->grain)
            indices[count++] =
                (int)((blocks->places[i] - blocks->places[0] + j * blocks->extent) / blocks->scale);
    const int code = index_list_set(list, indices, count);
    free(indices);
    return code;
}

static int arena_index_grains(struct arena *arena, struct shape *shape, const struct blocks *blocks)
{
    struct shape *levels = NULL;
    TRY(arena_repeat(arena, shape, blocks->grain, blocks->extent));
    TRY(arena_shapes(arena, BOX_AXES + 1, &levels));
    struct index_list *list = &arena->allocations->list;
    TRY(blocks_list_grains(blocks, list));
    levels[BOX_AXES] = *shape;
    *shape = *index_list_shape(list, &levels[BOX_AXES], blocks->scale, levels);
    shape_move(shape, blocks->places[0]);
    return MPI_SUCCESS;
}

static int arena_index_spans(struct arena *arena, struct shape *shape, const struct blocks *blocks)
{
    struct shape *inner = NULL;
    struct span *spans = NULL;
    TRY(arena_shapes(arena, 1, &inner));
    TRY(arena_spans(arena, blocks->count, &spans));
    for (int64_t i = 0; i < blocks->count; i++) {
        spans[i].place = blocks->places[i];
        spans[i + 1].start = spans[i].start + blocks->lengths[i];
    }
    *inner = *shape;
    shape_scatter(shape, inner, blocks->elements, blocks->low, blocks->high);
    shape->kind = SHAPE_SPANS;
    shape->count = blocks->count;
    shape->stride = blocks->extent;

    shape->spans = spans;
    if (inner->kind == SHAPE_BLOCK && inner->size == blocks->extent)
        shape->blocks = blocks->count;
    return MPI_SUCCESS;
}

/* Drops empty blocks, and if `merges` joins each to the one that it continues. */
static void blocks_compact(struct blocks *blocks, bool merges)
{
    int64_t *lengths = blocks->lengths, *places = blocks->places, kept = 0;
    for (int64_t i = 0; i < blocks->count; i++) {
        if (merges && kept > 0 &&
            places[i] == places[kept - 1] + lengths[kept - 1] * blocks->extent) {
            lengths[kept - 1] += lengths[i];
        } else if (lengths[i] > 0) {
            lengths[kept] = lengths[i];
            places[kept++] = places[i];
        }
    }
    blocks->count = kept;
}

int arena_index(struct arena *arena, struct shape *shape, int64_t extent, int64_t count,
                int64_t lengths[], int64_t places[])
{
    struct blocks blocks = {.count = count, .extent = extent};
    blocks.lengths = lengths;
    blocks.places = places;
    /* In a long list, merging would only make equal blocks unequal. */
    blocks_compact(&blocks, count <= MANY_BLOCKS);
    if (blocks.count == 0 || shape->size == 0) {
        *shape = shape_block(0);
        return MPI_SUCCESS;
    }
    blocks_measure(&blocks);
    return blocks_suit_indices(&blocks) ? arena_index_grains(arena, shape, &blocks)
                                        : arena_index_spans(arena, shape, &blocks);
}

/* Members that are all blocks are a list of blocks of bytes. */
static int arena_join_blocks(struct arena *arena, struct shape *shape, const struct shape members[],
                             int64_t count)
{
    int64_t *lengths = calloc(2 * (size_t)count + 1, sizeof(*lengths));
    if (!lengths)
        return error_no_memory("a datatype's layout");
    for (int64_t i = 0; i < count; i++) {
        lengths[i] = members[i].size;
        lengths[count + i] = members[i].offset;
    }
    *shape = shape_block(1);
    const int code = arena_index(arena, shape, 1, count, lengths, lengths + count);
    free(lengths);
    return code;
}

static int arena_join_shapes(struct arena *arena, struct shape *shape, const struct shape members[],
                             int64_t count)
{
    struct shape *kept = NULL;
    struct span *spans = NULL;
    TRY(arena_shapes(arena, count, &kept));
    TRY(arena_spans(arena, count, &spans));
    struct shape all = {
        .kind = SHAPE_SEQUENCE, .low = INT64_MAX, .high = INT64_MIN, .inner = kept, .spans = spans};
    for (const struct shape *member = members; member < members + count; member++) {
        if (member->size == 0)
            continue;
        kept[all.count++] = *member;
        all.size += member->size;
        all.blocks += member->blocks;
        all.low = min64(all.low, member->low);
        all.high = max64(all.high, member->high);
        spans[all.count].start = all.size;
    }
    *shape = all.count == 1 ? *kept : all;
    return MPI_SUCCESS;
}

int arena_join(struct arena *arena, struct shape *shape, const struct shape members[],
               int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (members[i].kind != SHAPE_BLOCK)
            return arena_join_shapes(arena, shape, members, count);
    return arena_join_blocks(arena, shape, members, count);
}
