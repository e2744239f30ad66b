/* Folding a block's opposite faces into each other, in place or in a shadow. */
#include "data/sink.h"
#include "halo/exchange.h"
#include "util/pool.h"

#include <stdlib.h>

int periodic_add(struct periodic_axes *periodic, int64_t volume, int64_t stride, int size,
                 int period)
{
    struct periodic_axis *axis = &periodic->axes[periodic->count++];
    axis->distance = period * stride;
    axis->repeat = size * stride;
    const int64_t run = axis->repeat - axis->distance, count = volume / axis->repeat * run;
    int *indices = malloc((size_t)count * sizeof *indices);
    if (!indices)
        return error_no_memory("a halo's lists");
    int *next = indices;
    for (int64_t first = 0; first < volume; first += axis->repeat)
        for (int64_t index = first; index < first + run; index++)
            *next++ = (int)index;
    const int code = index_list_set(&axis->face, indices, count);
    free(indices);
    return code;
}

/* The shared entries that lie on the axis's lower face, or all of them. */
static int shared_select(const struct tuples *shared, const struct periodic_axis *axis,
                         int indices[], struct index_list *list)
{
    int64_t count = 0;
    for (int64_t i = 0; i < shared->count; i++)
        if (!axis || shared->items[i].key % axis->repeat < axis->repeat - axis->distance)
            indices[count++] = (int)shared->items[i].key;
    return index_list_set(list, indices, count);
}

int periodic_set_shared(struct periodic_axes *periodic, const struct tuples *shared)
{
    int *indices = malloc((size_t)(shared->count + 1) * sizeof *indices);
    if (!indices)
        return error_no_memory("a halo's lists");
    int code = shared_select(shared, NULL, indices, &periodic->shared);
    for (int i = 0; i < periodic->count && code == MPI_SUCCESS; i++)
        code = shared_select(shared, &periodic->axes[i], indices, &periodic->axes[i].shared_face);
    free(indices);
    return code;
}

static int view_reduce(struct view from, struct view into, const struct reducer *reducer)
{
    const struct sink_part part = {into, reducer};
    struct sink sink;
    sink_init(&sink, &part, 1);
    sink_put_view(&sink, 0, &from, true);
    sink_finish(&sink, sink.capacity, true);
    sink_clear(&sink);
    return sink.error;
}

static int face_fold(void *array, const struct index_list *face, int64_t distance,
                     const struct operands *operands)
{
    const struct reducer *reducer = &operands->reducers[ACTION_REDUCE];
    const struct view lower = view_of_list(array, operands->layout, face);
    struct view upper = lower;
    upper.base = address_add(lower.base, distance * lower.layout->extent);
    if (operands->schedule == SCHEDULE_ANY_OP) {
        TRY(view_reduce(upper, lower, reducer));
        return view_reduce(lower, upper, &operands->reducers[ACTION_STORE]);
    }
    struct shape levels[BOX_AXES];
    shape_fold(view_shape(&lower, lower.layout->shape, levels), lower.base, upper.base,
               reducer->kernel);
    return MPI_SUCCESS;
}

int periodic_fold(const struct periodic_axes *periodic, const struct operands *operands)
{
    for (int f = 0; f < operands->nfields; f++)
        for (const struct periodic_axis *axis = periodic->axes;
             axis < periodic->axes + periodic->count; axis++)
            TRY(face_fold(operands->into[f], &axis->face, axis->distance, operands));
    return MPI_SUCCESS;
}

bool shadow_reserve(struct shadow *shadow, const struct periodic_axes *periodic,
                    const struct operands *operands)
{
    const struct bounds indices = {periodic->shared.min, periodic->shared.max};
    const struct bounds used = array_bounds(NULL, operands->layout, indices);
    const int64_t table = (2 * (int64_t)operands->nfields + 1) * (int64_t)sizeof(void *);
    const int64_t each = periodic->shared.count > 0 ? used.max - used.min + CACHE_LINE : 0;
    shadow->fields = (void **)pool_get(&call_pool, table + each * operands->nfields);
    if (!shadow->fields)
        return false;
    shadow->into = shadow->fields + operands->nfields;
    for (int f = 0; f < operands->nfields; f++) {
        shadow->into[f] = operands->into[f];
        /* Aligned as the user's array is, for the sake of a user op. */
        const char *base = address_add((char *)shadow->fields, table + f * each - used.min);
        const uintptr_t skew = ((uintptr_t)operands->from[f] - (uintptr_t)base) % CACHE_LINE;
        shadow->fields[f] = address_add(base, (int64_t)skew);
    }
    return true;
}

int shadow_fill(const struct shadow *shadow, const struct periodic_axes *periodic,
                const struct operands *operands)
{
    for (int f = 0; f < operands->nfields; f++) {
        TRY(view_reduce(view_of_list(operands->from[f], operands->layout, &periodic->shared),
                        view_of_list(shadow->fields[f], operands->layout, &periodic->shared),
                        &operands->reducers[ACTION_STORE]));
        for (const struct periodic_axis *axis = periodic->axes;
             axis < periodic->axes + periodic->count; axis++)
            TRY(face_fold(shadow->fields[f], &axis->shared_face, axis->distance, operands));
    }
    return MPI_SUCCESS;
}
