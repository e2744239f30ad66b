/* Flattens a derived datatype: follows each of MPI's constructors, and chooses the fastest shape
 * for its blocks. A shape's packed order is that of the type map.
 *
 * A list of blocks may be long and used only once. So the arrays in which MPI gives it are reworked
 * in place and kept, and take at most 12 bytes a block. */
#include "data/datatype.h"

#include "data/index_list.h"
#include "util/error.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* ---- The memory that shapes point to ---- */

struct allocation {
    struct allocation *next;
    void *adopted[2];
    struct index_list list;
    struct shape shapes[];
};

static int arena_allocate(struct arena *arena, int64_t shapes)
{
    struct allocation *made = calloc(1, sizeof *made + (size_t)shapes * sizeof(struct shape));
    if (!made)
        return error_no_memory("a datatype's layout");
    made->next = arena->allocations;
    arena->allocations = made;
    return MPI_SUCCESS;
}

void arena_free(struct arena *arena)
{
    while (arena->allocations) {
        struct allocation *allocation = arena->allocations;
        arena->allocations = allocation->next;
        free(allocation->adopted[0]);
        free(allocation->adopted[1]);
        index_list_free(&allocation->list);
        free(allocation);
    }
}

/* Replaces `*shape` by `count` of it. */
static int arena_repeat(struct arena *arena, struct shape *shape, int64_t count, int64_t stride)
{
    const struct shape inner = *shape;
    shape_repeat(shape, &inner, count, stride);
    if (shape->inner != &inner)
        return MPI_SUCCESS;
    shape->inner = NULL;
    TRY(arena_allocate(arena, 1));
    arena->allocations->shapes[0] = inner;
    shape->inner = arena->allocations->shapes;
    return MPI_SUCCESS;
}

/* ---- Lists of blocks ---- */

/* Blocks of a few grains each are cut up, with an index for each grain: one tight loop then serves
   them all, with no branch to mispredict. The bound keeps the memory within 12 bytes a block. */
enum { MANY_BLOCKS = 8, QUARTER_GRAINS_MAX = 11 };

/* Block i has lengths[i] elements, or `length`. It lies origin + indices[i] * scale bytes in, or
   places[i]. */
struct type_blocks {
    int64_t count, extent;
    int *ints;        /* an allocation: one int, then any lengths, then any indices */
    MPI_Aint *places; /* another */
    int *lengths, *indices;
    int64_t length, origin, scale;
};

static int64_t gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static int64_t block_place(const struct type_blocks *blocks, int64_t i)
{
    return blocks->indices ? blocks->origin + blocks->indices[i] * blocks->scale
                           : blocks->places[i];
}

/* Drops empty blocks, and if `merges` joins each to the one that it continues. */
static void blocks_compact(struct type_blocks *blocks, bool merges)
{
    int *lengths = blocks->lengths;
    int64_t kept = 0;
    for (int64_t i = 0, end = 0; i < blocks->count; i++) {
        const int64_t place = block_place(blocks, i);
        const int length = lengths[i];
        if (length == 0)
            continue;
        if (merges && kept > 0 && place == end) {
            lengths[kept - 1] += length;
        } else {
            if (blocks->indices)
                blocks->indices[kept] = blocks->indices[i];
            else
                blocks->places[kept] = place;
            lengths[kept++] = length;
        }
        end = place + length * blocks->extent;
    }
    blocks->count = kept;
}

/* Turns places into indices, if they fit, on a scale that also divides `step`. They are written
   over the places, with which they stay. */
static void blocks_narrow(struct type_blocks *blocks, int64_t step)
{
    MPI_Aint *places = blocks->places;
    int64_t scale = step, low = places[0], high = places[0];
    for (int64_t i = 1; i < blocks->count; i++) {
        if (scale == 0 || (places[i] - places[0]) % scale != 0)
            scale = gcd(places[i] - places[0], scale);
        low = min64(low, places[i]);
        high = max64(high, places[i]);
    }
    scale = max64(llabs(scale), 1);
    if ((high - low) / scale > INT_MAX)
        return;
    for (int64_t i = 0; i < blocks->count; i++)
        memcpy((int *)places + i, &(int){(int)((places[i] - low) / scale)}, sizeof(int));
    blocks->origin = low;
    blocks->scale = scale;
    blocks->indices = (int *)places;
}

/* Leaves nothing but the indices, at the start of `ints`, with room for `count`. */
static bool blocks_keep_indices(struct type_blocks *blocks, int64_t count)
{
    if (blocks->places) {
        free(blocks->ints);
        blocks->ints = (int *)blocks->places;
        blocks->places = NULL;
    }
    memmove(blocks->ints, blocks->indices, (size_t)blocks->count * sizeof(int));
    int *resized = realloc(blocks->ints, (size_t)count * sizeof(int));
    if (resized)
        blocks->indices = blocks->ints = resized;
    blocks->lengths = NULL;
    return resized;
}

/* Gives each grain an index. It works from the back, so as to need no second array of them. */
static int blocks_cut(struct type_blocks *blocks, int grain, int64_t grains)
{
    uint8_t *counts = malloc((size_t)blocks->count);
    for (int64_t i = 0; counts && i < blocks->count; i++)
        counts[i] = (uint8_t)(grain == 1 ? blocks->lengths[i] : blocks->lengths[i] / grain);
    const bool made = counts && blocks_keep_indices(blocks, grains);
    const int step = (int)(grain * blocks->extent / blocks->scale);
    for (int64_t i = blocks->count - 1, end = grains; made && i >= 0; end -= counts[i--]) {
        int *to = blocks->indices + end - counts[i];
        const int first = blocks->indices[i];
        for (int j = counts[i] - 1; j >= 0; j--)
            to[j] = first + j * step;
    }
    free(counts);
    blocks->count = grains;
    blocks->length = grain;
    return made ? MPI_SUCCESS : error_no_memory("a datatype's layout");
}

/* Makes the blocks equally long where that pays. */
static int blocks_even_out(struct type_blocks *blocks)
{
    int64_t elements = 0;
    int least = INT_MAX, most = 0;
    for (int64_t i = 0; i < blocks->count; i++) {
        elements += blocks->lengths[i];
        least = blocks->lengths[i] < least ? blocks->lengths[i] : least;
        most = blocks->lengths[i] > most ? blocks->lengths[i] : most;
    }
    if (least == 0) {
        blocks_compact(blocks, false);
        return blocks->count > 0 ? blocks_even_out(blocks) : MPI_SUCCESS;
    }
    if (least == most) {
        blocks->length = most;
        blocks->lengths = NULL;
        return MPI_SUCCESS;
    }
    int grain = least;
    for (int64_t i = 0; i < blocks->count && grain > 1; i++)
        if (blocks->lengths[i] % grain != 0)
            grain = (int)gcd(blocks->lengths[i], grain);
    if (blocks->count <= MANY_BLOCKS || most / grain > UINT8_MAX ||
        4 * (elements / grain) > QUARTER_GRAINS_MAX * blocks->count)
        return MPI_SUCCESS;
    if (!blocks->indices)
        blocks_narrow(blocks, grain * blocks->extent);
    if (!blocks->indices)
        return MPI_SUCCESS;
    struct index_list bounds;
    index_list_borrow(&bounds, blocks->indices, blocks->count);
    const int64_t reach = llabs(most * blocks->extent / blocks->scale);
    if (bounds.max + reach > INT_MAX || bounds.min - reach < INT_MIN)
        return MPI_SUCCESS;
    return blocks_cut(blocks, grain, elements / grain);
}

/* `shape` is that of one block, and `made` has room for a box and one more shape. */
static int blocks_shape_list(struct type_blocks *blocks, struct allocation *made,
                             struct shape *shape)
{
    const bool has_more = blocks->places || blocks->indices > blocks->ints + 2;
    if (has_more && !blocks_keep_indices(blocks, blocks->count))
        return error_no_memory("a datatype's layout");
    TRY(index_list_adopt(&made->list, blocks->indices, blocks->count));
    made->shapes[BOX_AXES] = *shape;
    *shape = *index_list_shape(&made->list, &made->shapes[BOX_AXES], blocks->scale, made->shapes);
    shape_move(shape, blocks->origin);
    return MPI_SUCCESS;
}

/* The lengths become the spans' starts. Without them, each span is one `shape`. */
static void blocks_shape_spans(struct type_blocks *blocks, struct allocation *made,
                               struct shape *shape)
{
    int *starts = blocks->lengths ? blocks->lengths - 1 : NULL;
    int64_t low = INT64_MAX, high = INT64_MIN, copies = 0;
    for (int64_t i = 0; i < blocks->count; i++) {
        const int length = starts ? blocks->lengths[i] : 1;
        const int64_t first = block_place(blocks, i), last = first + (length - 1) * blocks->extent;
        low = min64(low, min64(first, last));
        high = max64(high, max64(first, last));
        if (starts)
            starts[i] = (int)copies;
        copies += length;
    }
    if (starts)
        starts[blocks->count] = (int)copies;
    const struct shape *inner = memcpy(made->shapes, shape, sizeof *shape);
    shape_scatter(shape, inner, copies, low - blocks->origin, high - blocks->origin);
    shape_move(shape, blocks->origin);
    shape->kind = SHAPE_SPANS;
    shape->count = blocks->count;
    shape->stride = blocks->extent;
    shape->starts = starts;
    shape->indices = blocks->indices;
    shape->places = blocks->places;
    shape->scale = blocks->scale;
    if (inner->kind == SHAPE_BLOCK && inner->size == blocks->extent)
        shape->blocks = blocks->count;
}

static int blocks_shape(struct arena *arena, struct type_blocks *blocks, struct shape *shape)
{
    if (blocks->lengths && blocks->count > 0)
        TRY(blocks_even_out(blocks));
    if (blocks->lengths)
        blocks_compact(blocks, true);
    if (blocks->count <= 1 || shape->size == 0) {
        const int64_t length = blocks->count == 0 ? 0
                               : blocks->lengths  ? blocks->lengths[0]
                                                  : blocks->length;
        TRY(arena_repeat(arena, shape, length, blocks->extent));
        shape_move(shape, shape->size > 0 ? block_place(blocks, 0) : 0);
        return MPI_SUCCESS;
    }
    if (!blocks->lengths)
        TRY(arena_repeat(arena, shape, blocks->length, blocks->extent));
    if (shape->size == 0)
        return MPI_SUCCESS;
    if (!blocks->lengths && !blocks->indices)
        blocks_narrow(blocks, 0);
    TRY(arena_allocate(arena, BOX_AXES + 1));
    struct allocation *made = arena->allocations;
    if (!blocks->lengths && blocks->indices)
        TRY(blocks_shape_list(blocks, made, shape));
    else
        blocks_shape_spans(blocks, made, shape);
    made->adopted[0] = blocks->ints;
    made->adopted[1] = blocks->places;
    blocks->ints = NULL;
    blocks->places = NULL;
    return MPI_SUCCESS;
}

/* Replaces `*shape`, that of one element, by the blocks, which hold up to INT_MAX elements if they
   have lengths. Takes their arrays over. */
static int arena_index(struct arena *arena, struct shape *shape, struct type_blocks blocks)
{
    const int code = blocks_shape(arena, &blocks, shape);
    free(blocks.ints);
    free(blocks.places);
    return code;
}

static int blocks_allocate(struct type_blocks *blocks, int64_t count, int64_t extent)
{
    *blocks = (struct type_blocks){.count = count,
                                   .extent = extent,
                                   .ints = calloc((size_t)count + 1, sizeof(int)),
                                   .places = calloc((size_t)count + 1, sizeof(MPI_Aint))};
    if (blocks->ints && blocks->places) {
        blocks->lengths = blocks->ints + 1;
        return MPI_SUCCESS;
    }
    free(blocks->ints);
    free(blocks->places);
    return error_no_memory("a datatype's layout");
}

static int arena_sequence(struct arena *arena, struct shape *shape, const struct shape members[],
                          int64_t count)
{
    TRY(arena_allocate(arena, count));
    MPI_Aint *starts = arena->allocations->adopted[0] = calloc((size_t)count + 1, sizeof *starts);
    if (!starts)
        return error_no_memory("a datatype's layout");
    *shape = (struct shape){.kind = SHAPE_SEQUENCE,
                            .low = INT64_MAX,
                            .high = INT64_MIN,
                            .count = count,
                            .places = starts};
    shape->inner = memcpy(arena->allocations->shapes, members, (size_t)count * sizeof *members);
    for (int64_t i = 0; i < count; i++) {
        starts[i + 1] = shape->size += members[i].size;
        shape->blocks += members[i].blocks;
        shape->low = min64(shape->low, members[i].low);
        shape->high = max64(shape->high, members[i].high);
    }
    return MPI_SUCCESS;
}

/* Sets `*shape` to `members`, one after another, and spoils them. */
static int arena_join(struct arena *arena, struct shape *shape, struct shape members[],
                      int64_t count)
{
    int64_t kept = 0, bytes = 0;
    bool all_are_blocks = true;
    for (const struct shape *member = members; member < members + count; member++) {
        struct shape *last = kept > 0 ? &members[kept - 1] : NULL;
        bytes += member->size;
        all_are_blocks &= member->kind == SHAPE_BLOCK;
        /* In a long list, merging would only make equal blocks unequal. */
        if (last && count <= MANY_BLOCKS && last->kind == SHAPE_BLOCK &&
            member->kind == SHAPE_BLOCK && last->high == member->low) {
            last->stride = last->size += member->size;
            last->high = member->high;
        } else if (member->size > 0) {
            members[kept++] = *member;
        }
    }
    *shape = kept > 0 ? members[0] : shape_block(0);
    if (kept <= 1)
        return MPI_SUCCESS;
    if (!all_are_blocks || bytes > INT_MAX)
        return arena_sequence(arena, shape, members, kept);
    struct type_blocks blocks;
    TRY(blocks_allocate(&blocks, kept, 1));
    for (int64_t i = 0; i < kept; i++) {
        blocks.lengths[i] = (int)members[i].size;
        blocks.places[i] = members[i].offset;
    }
    *shape = shape_block(1);
    return arena_index(arena, shape, blocks);
}

/* ---- How a datatype was made ---- */

/* MPI gives a constructor's numbers in three arrays, by their C type. */
struct contents {
    int combiner;
    MPI_Count int_count, address_count, large_count, type_count;
    int *ints;
    MPI_Aint *addresses;
    MPI_Count *larges;
    MPI_Datatype *types;
};

static int contents_count(MPI_Datatype type, struct contents *contents)
{
#if MPI_VERSION >= 4
    return CHECK_MPI(MPI_Type_get_envelope_c(type, &contents->int_count, &contents->address_count,
                                             &contents->large_count, &contents->type_count,
                                             &contents->combiner));
#else
    int ints = 0, addresses = 0, types = 0, combiner = 0;
    TRY_MPI(MPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner));
    *contents = (struct contents){
        .combiner = combiner, .int_count = ints, .address_count = addresses, .type_count = types};
    return MPI_SUCCESS;
#endif
}

static int contents_fill(MPI_Datatype type, struct contents *c)
{
    c->ints = malloc((size_t)(c->int_count + 1) * sizeof(int));
    c->addresses = malloc((size_t)(c->address_count + 1) * sizeof(MPI_Aint));
    c->larges = malloc((size_t)(c->large_count + 1) * sizeof(MPI_Count));
    c->types = malloc((size_t)(c->type_count + 1) * sizeof(MPI_Datatype));
    if (!c->ints || !c->addresses || !c->larges || !c->types)
        return error_no_memory("a datatype's contents");
#if MPI_VERSION >= 4
    return CHECK_MPI(MPI_Type_get_contents_c(type, c->int_count, c->address_count, c->large_count,
                                             c->type_count, c->ints, c->addresses, c->larges,
                                             c->types));
#else
    return CHECK_MPI(MPI_Type_get_contents(type, (int)c->int_count, (int)c->address_count,
                                           (int)c->type_count, c->ints, c->addresses, c->types));
#endif
}

/* Free it even if this fails. */
static int contents_get(MPI_Datatype type, struct contents *contents)
{
    *contents = (struct contents){0};
    int code = contents_count(type, contents);
    if (code == MPI_SUCCESS && contents->combiner != MPI_COMBINER_NAMED)
        code = contents_fill(type, contents);
    if (code != MPI_SUCCESS)
        contents->type_count = 0;
    return code;
}

static void contents_free(struct contents *contents)
{
    for (int64_t i = 0; i < contents->type_count; i++) {
        struct contents inner = {0};
        if (contents_count(contents->types[i], &inner) == MPI_SUCCESS &&
            (inner.type_count > 0 || inner.combiner == MPI_COMBINER_STRUCT))
            (void)CHECK_MPI(MPI_Type_free(&contents->types[i]));
    }
    free(contents->ints);
    free(contents->addresses);
    free(contents->larges);
    free(contents->types);
}

/* The constructor's numeric arguments in order, with its arrays written out. Addresses are always
   the last. Large counts are the first, but for the array types. */
static int64_t argument(const struct contents *contents, int64_t index)
{
    const int leading = contents->combiner == MPI_COMBINER_SUBARRAY ? 1
                        : contents->combiner == MPI_COMBINER_DARRAY ? 3
                                                                    : 0;
    if (index < leading)
        return contents->ints[index];
    if (index < leading + contents->large_count)
        return contents->larges[index - leading];
    index -= contents->large_count;
    return index < contents->int_count ? contents->ints[index]
                                       : contents->addresses[index - contents->int_count];
}

/* ---- The constructors ---- */

static int flatten_basic(struct flattening *flattening, const struct layout *basic,
                         struct shape *shape)
{
    *shape = flattening->whole_values ? *basic->value_shape : *basic->shape;
    if (basic->size > 0) {
        flattening->mixed |= flattening->basic && flattening->basic != basic;
        flattening->basic = basic;
    }
    return MPI_SUCCESS;
}

/* A real kind that long double can hold is long double; a finer one is quadruple precision. */
static enum family unnamed_family(const struct contents *contents)
{
    if (contents->combiner == MPI_COMBINER_NAMED)
        return FAMILY_OPAQUE;
    if (contents->combiner == MPI_COMBINER_F90_INTEGER)
        return FAMILY_FORTRAN_INTEGER;
    const bool is_finer = argument(contents, 0) > LDBL_DIG;
    if (contents->combiner == MPI_COMBINER_F90_REAL)
        return is_finer ? FAMILY_FORTRAN_REAL : FAMILY_REAL;
    return is_finer ? FAMILY_FORTRAN_COMPLEX : FAMILY_COMPLEX;
}

static int flatten_element(struct flattening *flattening, MPI_Datatype type, struct shape *shape,
                           int64_t *extent)
{
    MPI_Count lb = 0, width = 0;
    TRY_MPI(MPI_Type_get_extent_x(type, &lb, &width));
    *extent = width;
    return flatten(flattening, type, shape);
}

/* The four indexed constructors and the struct have one length or many, and places in extents or in
   bytes. */
static bool has_one_length(const struct contents *contents)
{
    return contents->combiner == MPI_COMBINER_INDEXED_BLOCK ||
           contents->combiner == MPI_COMBINER_HINDEXED_BLOCK;
}

static bool is_in_extents(const struct contents *contents)
{
    return contents->combiner == MPI_COMBINER_INDEXED ||
           contents->combiner == MPI_COMBINER_INDEXED_BLOCK;
}

static int64_t contents_length(const struct contents *contents, int64_t block)
{
    return argument(contents, has_one_length(contents) ? 1 : 1 + block);
}

static int64_t contents_place(const struct contents *contents, int64_t block, int64_t extent)
{
    const int64_t first = 1 + (has_one_length(contents) ? 1 : argument(contents, 0));
    return argument(contents, first + block) * (is_in_extents(contents) ? extent : 1);
}

/* A shape for each block, which suits any of them. */
static int flatten_members(struct flattening *flattening, const struct contents *contents,
                           struct shape members[])
{
    struct shape element = shape_block(0);
    int64_t extent = 0;
    const MPI_Datatype *last = NULL;
    for (int64_t i = 0; i < argument(contents, 0); i++) {
        const MPI_Datatype *type = &contents->types[contents->type_count > 1 ? i : 0];
        members[i] = shape_block(0);
        if (contents_length(contents, i) == 0)
            continue;
        if (!last || *type != *last)
            TRY(flatten_element(flattening, *type, &element, &extent));
        last = type;
        members[i] = element;
        TRY(arena_repeat(flattening->arena, &members[i], contents_length(contents, i), extent));
        shape_move(&members[i], contents_place(contents, i, extent));
    }
    return MPI_SUCCESS;
}

static int flatten_mixed(struct flattening *flattening, const struct contents *contents,
                         struct shape *shape)
{
    const int64_t count = argument(contents, 0);
    struct shape *members = calloc((size_t)count + 1, sizeof *members);
    if (!members)
        return error_no_memory("a datatype's layout");
    int code = flatten_members(flattening, contents, members);
    if (code == MPI_SUCCESS)
        code = arena_join(flattening->arena, shape, members, count);
    free(members);
    return code;
}

static int contents_take_blocks(struct contents *contents, int64_t extent,
                                struct type_blocks *blocks)
{
    const int64_t count = argument(contents, 0);
    if (contents->large_count > 0) {
        TRY(blocks_allocate(blocks, count, extent));
        for (int64_t i = 0; i < count; i++) {
            blocks->lengths[i] = (int)contents_length(contents, i);
            blocks->places[i] = contents_place(contents, i, extent);
        }
        return MPI_SUCCESS;
    }
    *blocks = (struct type_blocks){.count = count, .extent = extent, .ints = contents->ints};
    if (has_one_length(contents))
        blocks->length = contents->ints[1];
    else
        blocks->lengths = contents->ints + 1;
    if (is_in_extents(contents)) {
        blocks->indices = contents->ints + contents->int_count - count;
        blocks->scale = extent;
    } else {
        blocks->places = contents->addresses;
        contents->addresses = NULL;
    }
    contents->ints = NULL;
    return MPI_SUCCESS;
}

static int flatten_blocks(struct flattening *flattening, MPI_Datatype type,
                          struct contents *contents, struct shape *shape)
{
    bool is_mixed = contents->type_count == 0;
    for (int64_t i = 1; i < contents->type_count; i++)
        is_mixed |= contents->types[i] != contents->types[0];
    MPI_Count size = 0, element_size = 0;
    TRY_MPI(MPI_Type_size_x(type, &size));
    if (!is_mixed)
        TRY_MPI(MPI_Type_size_x(contents->types[0], &element_size));
    if (element_size == 0 || size / element_size > INT_MAX)
        return flatten_mixed(flattening, contents, shape);
    int64_t extent = 0;
    struct type_blocks blocks;
    TRY(flatten_element(flattening, contents->types[0], shape, &extent));
    if (extent == 0)
        return flatten_mixed(flattening, contents, shape);
    TRY(contents_take_blocks(contents, extent, &blocks));
    return arena_index(flattening->arena, shape, blocks);
}

static int flatten_subarray(struct arena *arena, const struct contents *contents,
                            struct shape *shape, int64_t stride)
{
    const int64_t axes = argument(contents, 0);
    const int64_t sizes = 1, subsizes = sizes + axes, starts = subsizes + axes;
    const int64_t order = argument(contents, starts + axes);
    for (int64_t i = 0; i < axes; i++) {
        const int64_t axis = order == MPI_ORDER_C ? axes - 1 - i : i;
        TRY(arena_repeat(arena, shape, argument(contents, subsizes + axis), stride));
        shape_move(shape, argument(contents, starts + axis) * stride);
        stride *= argument(contents, sizes + axis);
    }
    return MPI_SUCCESS;
}

/* One axis of `size` points, dealt in blocks to `processes`, of which this is number `mine`. */
static int flatten_dealt(struct arena *arena, struct shape *shape, int64_t stride, int64_t size,
                         int64_t block, int64_t processes, int64_t mine)
{
    const int64_t first = mine * block, period = block * processes;
    const int64_t whole = size >= first + block ? (size - first - block) / period + 1 : 0;
    const int64_t last = first + whole * period;
    struct shape parts[2] = {*shape, *shape};
    TRY(arena_repeat(arena, &parts[0], block, stride));
    TRY(arena_repeat(arena, &parts[0], whole, period * stride));
    shape_move(&parts[0], first * stride);
    TRY(arena_repeat(arena, &parts[1], max64(0, size - last), stride));
    shape_move(&parts[1], last * stride);
    return arena_join(arena, shape, parts, 2);
}

static int flatten_darray(struct arena *arena, const struct contents *contents, struct shape *shape,
                          int64_t stride)
{
    const int64_t rank = argument(contents, 1), axes = argument(contents, 2);
    const int64_t sizes = 3, kinds = sizes + axes, blocks = kinds + axes, grid = blocks + axes;
    const int64_t order = argument(contents, grid + axes);
    for (int64_t i = 0; i < axes; i++) {
        const int64_t axis = order == MPI_ORDER_C ? axes - 1 - i : i;
        const int64_t size = argument(contents, sizes + axis),
                      kind = argument(contents, kinds + axis);
        const int64_t processes = argument(contents, grid + axis);
        int64_t mine = rank, block = argument(contents, blocks + axis);
        /* The grid of processes is in C order, whatever the array's. */
        for (int64_t later = axis + 1; later < axes; later++)
            mine /= argument(contents, grid + later);
        if (kind == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG)
            block = kind == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
        TRY(flatten_dealt(arena, shape, stride, size, max64(block, 1), processes,
                          mine % processes));
        stride *= size;
    }
    return MPI_SUCCESS;
}

static int flatten_contents(struct flattening *flattening, MPI_Datatype type,
                            struct contents *contents, struct shape *shape)
{
    struct arena *arena = flattening->arena;
    const int combiner = contents->combiner;
    if (combiner == MPI_COMBINER_STRUCT || combiner == MPI_COMBINER_HINDEXED ||
        has_one_length(contents) || is_in_extents(contents))
        return flatten_blocks(flattening, type, contents, shape);
    if (contents->type_count == 0) {
        const struct layout *basic = NULL;
        TRY(basic_get(type, unnamed_family(contents), &basic));
        return flatten_basic(flattening, basic, shape);
    }
    int64_t extent = 0;
    TRY(flatten_element(flattening, contents->types[0], shape, &extent));
    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return MPI_SUCCESS;
    case MPI_COMBINER_CONTIGUOUS:
        return arena_repeat(arena, shape, argument(contents, 0), extent);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        TRY(arena_repeat(arena, shape, argument(contents, 1), extent));
        return arena_repeat(arena, shape, argument(contents, 0),
                            argument(contents, 2) * (combiner == MPI_COMBINER_VECTOR ? extent : 1));
    case MPI_COMBINER_SUBARRAY:
        return flatten_subarray(arena, contents, shape, extent);
    case MPI_COMBINER_DARRAY:
        return flatten_darray(arena, contents, shape, extent);
    default:
        return error_set(MPI_ERR_TYPE, "a datatype has the unknown combiner %d", combiner);
    }
}

int flatten(struct flattening *flattening, MPI_Datatype type, struct shape *shape)
{
    const struct layout *basic = basic_find(type);
    if (basic)
        return flatten_basic(flattening, basic, shape);
    const struct flattening before = *flattening;
    struct contents contents;
    int code = contents_get(type, &contents);
    if (code == MPI_SUCCESS)
        code = flatten_contents(flattening, type, &contents, shape);
    contents_free(&contents);
    /* The basic types of something empty do not count. */
    if (code == MPI_SUCCESS && shape->size == 0) {
        *flattening = before;
        *shape = shape_block(0);
    }
    return code;
}
