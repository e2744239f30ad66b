/* Builds random datatypes. Each constructor lists the places of its copies of the old type. */
#include "typemap.h"

#include <stdlib.h>
#include <string.h>

enum { VALUE = sizeof(int32_t), BLOCKS_MAX = 40, AXES_MAX = 3, VALUES_MAX = 20000, MARGIN = 64 };

/* Both kinds of constructor take the same arguments, in different C types. */
#if MPI_VERSION >= 4
#define CONSTRUCT(rng, name, narrow, wide) (rng_one_in(rng, 3) ? name##_c wide : name narrow)
#else
#define CONSTRUCT(rng, name, narrow, wide) ((void)rng_one_in(rng, 3), name narrow)
#endif

struct numbers {
    int ints[BLOCKS_MAX];
    MPI_Aint addresses[BLOCKS_MAX];
    MPI_Count counts[BLOCKS_MAX];
};

static int64_t numbers_set(struct numbers *numbers, int index, int64_t value)
{
    numbers->ints[index] = (int)value;
    numbers->addresses[index] = value;
    return numbers->counts[index] = value;
}

static void typemap_add(struct typemap *map, const struct typemap *old, int64_t place,
                        int64_t copies)
{
    for (int64_t i = 0; i < copies * old->count; i++, map->count++)
        if (map->count < VALUES_MAX)
            map->places[map->count] = place + typemap_place(old, i);
}

static struct typemap typemap_inner(struct rng *rng, int depth)
{
    if (depth > 0)
        return typemap_random(rng, (enum constructor)rng_between(rng, 0, CONSTRUCTORS - 1),
                              (int)rng_between(rng, 0, depth - 1));
    return (struct typemap){MPI_INT32_T, VALUE, 1, harness_alloc(sizeof(int64_t))};
}

static void make_vector(struct rng *rng, struct typemap *map, const struct typemap *old,
                        bool in_bytes)
{
    const int count = (int)rng_between(rng, 1, 12), length = (int)rng_between(rng, 1, 7);
    const int sign = rng_one_in(rng, 4) ? -1 : 1, gap = (int)rng_between(rng, 0, 3);
    const int step = sign * (length + gap);
    const int64_t stride =
        in_bytes ? sign * (length * old->extent + gap * VALUE) : step * old->extent;
    for (int i = 0; i < count; i++)
        typemap_add(map, old, i * stride, length);
    if (in_bytes)
        CONSTRUCT(rng, MPI_Type_create_hvector, (count, length, stride, old->type, &map->type),
                  (count, length, stride, old->type, &map->type));
    else
        CONSTRUCT(rng, MPI_Type_vector, (count, length, step, old->type, &map->type),
                  (count, length, step, old->type, &map->type));
}

static void shuffle(struct rng *rng, int order[], int count)
{
    const bool sorted = rng_one_in(rng, 2);
    for (int i = 0; i < count; i++) {
        const int other = sorted ? i : (int)rng_between(rng, 0, i);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static void make_indexed(struct rng *rng, struct typemap *map, const struct typemap *old,
                         enum constructor how)
{
    const bool even = how >= INDEXED_BLOCK, in_bytes = how == HINDEXED || how == HINDEXED_BLOCK;
    const int count = (int)rng_between(rng, 1, rng_one_in(rng, 2) ? BLOCKS_MAX : 5);
    const int longest = rng_one_in(rng, 4) ? 60 : 4, length = (int)rng_between(rng, 1, longest);
    const int64_t unit = in_bytes ? 1 : old->extent, widest_gap = rng_between(rng, 0, 3);
    struct numbers lengths = {0}, places = {0};
    int order[BLOCKS_MAX] = {0};
    shuffle(rng, order, count);
    for (int64_t i = 0, next = rng_between(rng, -9, 9) * old->extent; i < count; i++) {
        numbers_set(&places, order[i], next / unit);
        next += old->extent *
                numbers_set(&lengths, order[i], even ? length : rng_between(rng, 0, longest));
        next += rng_between(rng, widest_gap / 3 * 3, widest_gap) * (in_bytes ? VALUE : unit);
    }
    for (int i = 0; i < count; i++)
        typemap_add(map, old, places.counts[i] * unit, lengths.counts[i]);
    MPI_Datatype from = old->type, *to = &map->type;
    if (how == INDEXED)
        CONSTRUCT(rng, MPI_Type_indexed, (count, lengths.ints, places.ints, from, to),
                  (count, lengths.counts, places.counts, from, to));
    else if (how == HINDEXED)
        CONSTRUCT(rng, MPI_Type_create_hindexed, (count, lengths.ints, places.addresses, from, to),
                  (count, lengths.counts, places.counts, from, to));
    else if (how == INDEXED_BLOCK)
        CONSTRUCT(rng, MPI_Type_create_indexed_block, (count, length, places.ints, from, to),
                  (count, length, places.counts, from, to));
    else
        CONSTRUCT(rng, MPI_Type_create_hindexed_block, (count, length, places.addresses, from, to),
                  (count, length, places.counts, from, to));
}

static void typemap_bounds(const struct typemap *map, int64_t *low, int64_t *high)
{
    *low = *high = map->places[0];
    for (int64_t i = 0; i < map->count; i++) {
        *low = map->places[i] < *low ? map->places[i] : *low;
        *high = map->places[i] + VALUE > *high ? map->places[i] + VALUE : *high;
    }
}

static void make_struct(struct rng *rng, struct typemap *map, int depth)
{
    enum { MEMBERS_MAX = 4 };
    const int count = (int)rng_between(rng, 1, MEMBERS_MAX);
    struct typemap members[MEMBERS_MAX];
    MPI_Datatype types[MEMBERS_MAX];
    struct numbers lengths = {0}, places = {0};
    for (int64_t i = 0, next = rng_between(rng, -9, 9) * VALUE; i < count; i++) {
        int64_t low = 0, high = 0;
        members[i] = typemap_inner(rng, rng_one_in(rng, 2) ? depth : 0);
        types[i] = members[i].type;
        typemap_bounds(&members[i], &low, &high);
        const int64_t length = numbers_set(&lengths, (int)i, rng_between(rng, 0, 3));
        typemap_add(map, &members[i], numbers_set(&places, (int)i, next - low), length);
        next += length * members[i].extent + rng_between(rng, 0, 2) * VALUE;
    }
    CONSTRUCT(rng, MPI_Type_create_struct,
              (count, lengths.ints, places.addresses, types, &map->type),
              (count, lengths.counts, places.counts, types, &map->type));
    for (int i = 0; i < count; i++)
        typemap_free(&members[i]);
}

/* An array, of which the type takes the points that are chosen along every axis. */
enum { POINTS_MAX = 11 };
struct grid {
    int axes, order;
    struct numbers sizes;
    bool chosen[AXES_MAX][POINTS_MAX];
};

static struct grid grid_random(struct rng *rng)
{
    struct grid grid = {.axes = (int)rng_between(rng, 1, AXES_MAX)};
    grid.order = rng_one_in(rng, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    for (int axis = 0; axis < grid.axes; axis++)
        numbers_set(&grid.sizes, axis, rng_between(rng, 1, POINTS_MAX));
    return grid;
}

static void grid_add(const struct grid *grid, struct typemap *map, const struct typemap *old)
{
    int points = 1;
    for (int axis = 0; axis < grid->axes; axis++)
        points *= grid->sizes.ints[axis];
    for (int point = 0; point < points; point++) {
        bool chosen = true;
        for (int i = 0, rest = point; i < grid->axes; i++) {
            const int axis = grid->order == MPI_ORDER_C ? grid->axes - 1 - i : i;
            chosen = chosen && grid->chosen[axis][rest % grid->sizes.ints[axis]];
            rest /= grid->sizes.ints[axis];
        }
        typemap_add(map, old, point * old->extent, chosen);
    }
}

static void make_subarray(struct rng *rng, struct typemap *map, const struct typemap *old)
{
    struct grid grid = grid_random(rng);
    struct numbers lengths = {0}, starts = {0};
    for (int axis = 0; axis < grid.axes; axis++) {
        const int size = grid.sizes.ints[axis];
        const int64_t length = numbers_set(&lengths, axis, rng_between(rng, 1, size));
        const int64_t start = numbers_set(&starts, axis, rng_between(rng, 0, size - length));
        for (int64_t i = start; i < start + length; i++)
            grid.chosen[axis][i] = true;
    }
    grid_add(&grid, map, old);
    CONSTRUCT(
        rng, MPI_Type_create_subarray,
        (grid.axes, grid.sizes.ints, lengths.ints, starts.ints, grid.order, old->type, &map->type),
        (grid.axes, grid.sizes.counts, lengths.counts, starts.counts, grid.order, old->type,
         &map->type));
}

static void make_darray(struct rng *rng, struct typemap *map, const struct typemap *old)
{
    static const int choices[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    struct grid grid = grid_random(rng);
    int kinds[AXES_MAX], blocks[AXES_MAX], shares[AXES_MAX], size = 1, rank = 0;
    for (int axis = 0; axis < grid.axes; axis++) {
        const int points = grid.sizes.ints[axis];
        kinds[axis] = choices[rng_between(rng, 0, 2)];
        shares[axis] = kinds[axis] == MPI_DISTRIBUTE_NONE ? 1 : (int)rng_between(rng, 1, 3);
        const int mine = (int)rng_between(rng, 0, shares[axis] - 1);
        const int usual =
            kinds[axis] == MPI_DISTRIBUTE_CYCLIC ? 1 : (points + shares[axis] - 1) / shares[axis];
        const int block =
            usual + (kinds[axis] == MPI_DISTRIBUTE_NONE ? 0 : (int)rng_between(rng, 0, 2));
        blocks[axis] = block == usual ? MPI_DISTRIBUTE_DFLT_DARG : block;
        for (int i = 0; i < points; i++)
            grid.chosen[axis][i] = i / block % shares[axis] == mine;
        size *= shares[axis];
        rank = rank * shares[axis] + mine;
    }
    grid_add(&grid, map, old);
    CONSTRUCT(rng, MPI_Type_create_darray,
              (size, rank, grid.axes, grid.sizes.ints, kinds, blocks, shares, grid.order, old->type,
               &map->type),
              (size, rank, grid.axes, grid.sizes.counts, kinds, blocks, shares, grid.order,
               old->type, &map->type));
}

static void make_simple(struct rng *rng, struct typemap *map, const struct typemap *old,
                        enum constructor how)
{
    const int count = how == CONTIGUOUS ? (int)rng_between(rng, 1, 6) : 1;
    const int64_t lb = rng_between(rng, -5, 5) * VALUE;
    const int64_t extent = old->extent + rng_between(rng, 0, 5) * VALUE;
    typemap_add(map, old, 0, count);
    if (how == CONTIGUOUS)
        CONSTRUCT(rng, MPI_Type_contiguous, (count, old->type, &map->type),
                  (count, old->type, &map->type));
    else if (how == RESIZED)
        CONSTRUCT(rng, MPI_Type_create_resized, (old->type, lb, extent, &map->type),
                  (old->type, lb, extent, &map->type));
    else
        MPI_Type_dup(old->type, &map->type);
}

static struct typemap typemap_make(struct rng *rng, enum constructor how, int depth)
{
    struct typemap map = {.places = harness_alloc(VALUES_MAX * sizeof(int64_t))};
    struct typemap old = typemap_inner(rng, how == STRUCT ? 0 : depth);
    if (how == VECTOR || how == HVECTOR)
        make_vector(rng, &map, &old, how == HVECTOR);
    else if (how >= INDEXED && how <= HINDEXED_BLOCK)
        make_indexed(rng, &map, &old, how);
    else if (how == STRUCT)
        make_struct(rng, &map, depth);
    else if (how == SUBARRAY)
        make_subarray(rng, &map, &old);
    else if (how == DARRAY)
        make_darray(rng, &map, &old);
    else
        make_simple(rng, &map, &old, how);
    typemap_free(&old);
    MPI_Aint lb = 0, extent = 0;
    MPI_Type_get_extent(map.type, &lb, &extent);
    map.extent = extent;
    return map;
}

/* Bounds that were set by resizing can make elements overlap, which a receive may not have. */
static bool typemap_is_usable(const struct typemap *map)
{
    int64_t low = 0, high = 0;
    if (map->count == 0 || map->count > VALUES_MAX || map->extent > 16 * VALUE * VALUES_MAX)
        return false;
    typemap_bounds(map, &low, &high);
    return high - low <= map->extent;
}

struct typemap typemap_random(struct rng *rng, enum constructor outermost, int depth)
{
    for (;;) {
        struct typemap map = typemap_make(rng, outermost, depth);
        if (typemap_is_usable(&map)) {
            MPI_Type_commit(&map.type);
            return map;
        }
        typemap_free(&map);
    }
}

void typemap_free(struct typemap *map)
{
    if (map->type != MPI_INT32_T && map->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&map->type);
    free(map->places);
}

struct array array_random(struct rng *rng, const struct typemap *map, int64_t elements)
{
    int64_t low = 0, high = 0;
    typemap_bounds(map, &low, &high);
    struct array array = {.bytes = elements * map->extent + 2 * MARGIN, .origin = MARGIN - low};
    array.memory = harness_alloc(array.bytes);
    array.model = harness_alloc(array.bytes);
    rng_fill(rng, array.memory, array.bytes);
    memcpy(array.model, array.memory, array.bytes);
    return array;
}

char *array_buffer(const struct array *array)
{
    return (char *)((uintptr_t)array->memory + (uintptr_t)array->origin);
}

uint32_t *array_model(const struct array *array, int64_t place)
{
    return (uint32_t *)(array->model + (array->origin + place));
}

void array_free(struct array *array)
{
    free(array->memory);
    free(array->model);
}
