/* Follows each of MPI's datatype constructors. A shape's packed order is that of the type map. */
#include "data/flatten.h"

#include "data/basic.h"
#include "data/contents.h"
#include "util/error.h"

#include <float.h>
#include <stdlib.h>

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
    const bool is_finer = contents->numbers[0] > LDBL_DIG;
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

static int flatten_members(struct flattening *flattening, const struct contents *contents,
                           struct shape members[])
{
    const int64_t count = contents->numbers[0];
    const int64_t *lengths = contents->numbers + 1, *places = lengths + count;
    struct shape element = shape_block(0);
    int64_t extent = 0;
    for (int64_t i = 0, last = -1; i < count; i++) {
        members[i] = shape_block(0);
        if (lengths[i] == 0)
            continue;
        if (last < 0 || contents->types[i] != contents->types[last])
            TRY(flatten_element(flattening, contents->types[i], &element, &extent));
        last = i;
        members[i] = element;
        TRY(arena_repeat(flattening->arena, &members[i], lengths[i], extent));
        shape_move(&members[i], places[i]);
    }
    return MPI_SUCCESS;
}

static int flatten_struct(struct flattening *flattening, const struct contents *contents,
                          struct shape *shape)
{
    struct shape *members = calloc((size_t)contents->numbers[0] + 1, sizeof(*members));
    if (!members)
        return error_no_memory("a datatype's layout");
    int code = flatten_members(flattening, contents, members);
    if (code == MPI_SUCCESS)
        code = arena_join(flattening->arena, shape, members, contents->numbers[0]);
    free(members);
    return code;
}

/* The four indexed constructors: one length or many, and places in bytes or in extents. */
static int flatten_indexed(struct arena *arena, const struct contents *contents,
                           struct shape *shape, int64_t extent)
{
    const int combiner = contents->combiner;
    const bool is_even =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_extents =
        combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    const int64_t count = contents->numbers[0];
    int64_t *places = contents->numbers + 1 + (is_even ? 1 : count);
    int64_t *lengths = calloc((size_t)count + 1, sizeof(*lengths));
    if (!lengths)
        return error_no_memory("a datatype's layout");
    for (int64_t i = 0; i < count; i++) {
        lengths[i] = contents->numbers[is_even ? 1 : 1 + i];
        places[i] *= in_extents ? extent : 1;
    }
    const int code = arena_index(arena, shape, extent, count, lengths, places);
    free(lengths);
    return code;
}

static int flatten_subarray(struct arena *arena, const int64_t *numbers, struct shape *shape,
                            int64_t stride)
{
    const int64_t axes = numbers[0];
    const int64_t *sizes = numbers + 1, *subsizes = sizes + axes, *starts = subsizes + axes;
    const int64_t order = starts[axes];
    for (int64_t i = 0; i < axes; i++) {
        const int64_t axis = order == MPI_ORDER_C ? axes - 1 - i : i;
        TRY(arena_repeat(arena, shape, subsizes[axis], stride));
        shape_move(shape, starts[axis] * stride);
        stride *= sizes[axis];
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

static int flatten_darray(struct arena *arena, const int64_t *numbers, struct shape *shape,
                          int64_t stride)
{
    const int64_t rank = numbers[1], axes = numbers[2];
    const int64_t *sizes = numbers + 3, *kinds = sizes + axes, *blocks = kinds + axes;
    const int64_t *processes = blocks + axes, order = processes[axes];
    for (int64_t i = 0; i < axes; i++) {
        const int64_t axis = order == MPI_ORDER_C ? axes - 1 - i : i;
        int64_t mine = rank, block = blocks[axis];
        /* The grid of processes is in C order, whatever the array's. */
        for (int64_t later = axis + 1; later < axes; later++)
            mine /= processes[later];
        if (kinds[axis] == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG)
            block = kinds[axis] == MPI_DISTRIBUTE_CYCLIC
                        ? 1
                        : (sizes[axis] + processes[axis] - 1) / processes[axis];
        TRY(flatten_dealt(arena, shape, stride, sizes[axis], max64(block, 1), processes[axis],
                          mine % processes[axis]));
        stride *= sizes[axis];
    }
    return MPI_SUCCESS;
}

/* For constructors of one old type, whose shape is in `shape`. */
static int flatten_around(struct arena *arena, const struct contents *contents, struct shape *shape,
                          int64_t extent)
{
    const int64_t *numbers = contents->numbers;
    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return MPI_SUCCESS;
    case MPI_COMBINER_CONTIGUOUS:
        return arena_repeat(arena, shape, numbers[0], extent);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        TRY(arena_repeat(arena, shape, numbers[1], extent));
        return arena_repeat(arena, shape, numbers[0],
                            numbers[2] * (contents->combiner == MPI_COMBINER_VECTOR ? extent : 1));
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return flatten_indexed(arena, contents, shape, extent);
    case MPI_COMBINER_SUBARRAY:
        return flatten_subarray(arena, numbers, shape, extent);
    case MPI_COMBINER_DARRAY:
        return flatten_darray(arena, numbers, shape, extent);
    default:
        return error_set(MPI_ERR_TYPE, "a datatype has the unknown combiner %d",
                         contents->combiner);
    }
}

static int flatten_contents(struct flattening *flattening, MPI_Datatype type,
                            const struct contents *contents, struct shape *shape)
{
    if (contents->combiner == MPI_COMBINER_STRUCT)
        return flatten_struct(flattening, contents, shape);
    if (contents->type_count == 0) {
        const struct layout *basic = NULL;
        TRY(basic_get(type, unnamed_family(contents), &basic));
        return flatten_basic(flattening, basic, shape);
    }
    int64_t extent = 0;
    TRY(flatten_element(flattening, contents->types[0], shape, &extent));
    return flatten_around(flattening->arena, contents, shape, extent);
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
