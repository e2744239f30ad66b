/* Folding a rank's own copies of its points, in place or in a shadow. */
#include "halo/local.h"

#include "data/sink.h"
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

OUT_OF_LINE static int lists_reduce_by_sink(const struct reducer *reducer, const struct view *from,
                                            const struct view *into)
{
    const struct view view = view_of_list(from->base, from->layout, from->list);
    const struct sink_part part = {view_of_list(into->base, into->layout, into->list), reducer};
    struct sink sink;
    sink_init(&sink, &part, 1);
    sink_put_view(&sink, 0, &view, true);
    sink_finish(&sink, sink.capacity, true);
    sink_clear(&sink);
    return sink.error;
}

/* Both views have lists. */
static int lists_reduce(const struct field *field, struct view from, struct view into,
                        enum action action)
{
    const struct reducer *reducer = &field->reducers[action];
    if (from.count == 0 ||
        (!reducer->needs_mpi && view_reduce_directly(&into, &from, reducer->kernel)))
        return MPI_SUCCESS;
    return lists_reduce_by_sink(reducer, &from, &into);
}

static struct view in_array(const struct field *field, char *array, const struct index_list *list)
{
    return (struct view){array, field->layout, list->count, list, NULL};
}

static struct view in_shadow(const struct field *field, const struct index_list *list)
{
    return (struct view){field->sent, field->work_layout, list->count, list, NULL};
}

static int face_fold(const struct field *field, char *array, const struct index_list *face,
                     int64_t distance)
{
    const struct reducer *reducer = &field->reducers[ACTION_REDUCE];
    char *upper = address_add(array, distance * field->layout->extent);
    if (!reducer_has_mirror(reducer)) {
        TRY(lists_reduce(field, in_array(field, upper, face), in_array(field, array, face),
                         ACTION_REDUCE));
        return lists_reduce(field, in_array(field, array, face), in_array(field, upper, face),
                            ACTION_STORE);
    }
    struct shape levels[BOX_AXES];
    const struct view lower = view_of_list(array, field->layout, face);
    shape_fold(view_shape(&lower, lower.layout->shape, levels), lower.base,
               view_of_list(upper, field->layout, face).base, reducer->kernel);
    return MPI_SUCCESS;
}

int periodic_fold(const struct periodic_axes *periodic, const struct field *field)
{
    for (int i = 0; i < periodic->count; i++)
        TRY(face_fold(field, field->into, &periodic->axes[i].face, periodic->axes[i].distance));
    return MPI_SUCCESS;
}

/* For any op and layout: into the first copies, and then back. */
OUT_OF_LINE static int groups_fold_by_lists(const struct groups *groups, const struct field *field)
{
    struct index_list firsts, others;
    index_list_borrow(&firsts, groups->indices, groups->count);
    for (int64_t j = 1; j < groups->copies; j++) {
        index_list_borrow(&others, groups->indices + j * groups->count, groups->count);
        TRY(lists_reduce(field, in_array(field, field->into, &others),
                         in_array(field, field->into, &firsts), ACTION_REDUCE));
    }
    for (int64_t j = 1; j < groups->copies; j++) {
        index_list_borrow(&others, groups->indices + j * groups->count, groups->count);
        TRY(lists_reduce(field, in_array(field, field->into, &firsts),
                         in_array(field, field->into, &others), ACTION_STORE));
    }
    return MPI_SUCCESS;
}

int inner_fold(const struct plan *plan, const struct field fields[], int nfields)
{
    for (int i = 0; i < plan->ninner; i++) {
        for (const struct field *field = fields; field < fields + nfields; field++) {
            const struct reducer *reducer = &field->reducers[ACTION_REDUCE];
            const struct shape *entry = field->layout->shape;
            if (reducer->needs_mpi || !reducer->kernel->total || entry->kind != SHAPE_BLOCK ||
                !reducer->kernel->total(address_add(field->into, entry->offset), &plan->inner[i],
                                        field->layout->extent, entry->size))
                TRY(groups_fold_by_lists(&plan->inner[i], field));
        }
    }
    return MPI_SUCCESS;
}

/* Slots lie at consecutive indices, where entries that reach past their extent would collide. */
static bool shadow_is_compact(const struct plan *plan, const struct layout *layout)
{
    return unlikely(layout->true_ub - layout->true_lb > llabs(layout->extent)) && !plan->periodic;
}

/* Relative to the array. */
static struct bounds shadow_bounds(const struct plan *plan, const struct layout *layout)
{
    const struct index_list *held =
        plan->periodic ? &plan->periodic->shared : &plan->lists[FOLD_SLOTS];
    return held->count > 0 ? array_bounds(NULL, layout, (struct bounds){held->min, held->max})
                           : (struct bounds){0, 0};
}

/* The block begins with room for each field's compact layout. */
char *shadows_reserve(const struct plan *plan, struct field fields[], int nfields)
{
    struct compact_layout trial, *compact;
    int64_t bytes = nfields * (int64_t)sizeof trial;
    for (const struct field *field = fields; field < fields + nfields; field++) {
        const bool is_compact = shadow_is_compact(plan, field->layout);
        if (is_compact)
            layout_compact(&trial, field->layout, field->into, field->reducers->kernel);
        const struct bounds used = shadow_bounds(plan, is_compact ? &trial.layout : field->layout);
        bytes += used.max - used.min + CACHE_LINE;
    }
    if (!(compact = pool_get(&call_pool, bytes)))
        return NULL;
    char *next = (char *)(compact + nfields);
    for (int f = 0; f < nfields; f++) {
        struct field *field = &fields[f];
        const char *alike = field->from; /* in alignment, for the sake of MPI_Reduce_local */
        if (shadow_is_compact(plan, field->layout)) {
            layout_compact(&compact[f], field->layout, field->into, field->reducers->kernel);
            field->work_layout = &compact[f].layout;
            alike = NULL;
        }
        const struct bounds used = shadow_bounds(plan, field->work_layout);
        const char *base = address_add(next, -used.min);
        field->sent =
            address_add(base, (int64_t)(((uintptr_t)alike - (uintptr_t)base) % CACHE_LINE));
        if (!plan->periodic)
            field->work = field->sent;
        next += used.max - used.min + CACHE_LINE;
    }
    return (char *)compact;
}

int shadow_fill(const struct plan *plan, const struct field *field)
{
    const struct index_list *lists = plan->lists;
    const struct periodic_axes *periodic = plan->periodic;
    if (!periodic) {
        TRY(lists_reduce(field, in_array(field, field->from, &lists[FOLD_FIRSTS]),
                         in_shadow(field, &lists[FOLD_SLOTS]), ACTION_STORE));
        return lists_reduce(field, in_array(field, field->from, &lists[FOLD_LATERS]),
                            in_shadow(field, &lists[FOLD_LATER_SLOTS]), ACTION_REDUCE);
    }
    TRY(lists_reduce(field, in_array(field, field->from, &periodic->shared),
                     in_shadow(field, &periodic->shared), ACTION_STORE));
    for (int i = 0; i < periodic->count; i++)
        TRY(face_fold(field, field->sent, &periodic->axes[i].shared_face,
                      periodic->axes[i].distance));
    return MPI_SUCCESS;
}

/* Storing whole entries needs neither memory nor MPI, so it cannot fail. */
void slots_spread(const struct plan *plan, const struct field *field)
{
    const struct index_list *lists = plan->lists;
    (void)lists_reduce(field, in_shadow(field, &lists[FOLD_SLOTS]),
                       in_array(field, field->into, &lists[FOLD_FIRSTS]), ACTION_STORE);
    (void)lists_reduce(field, in_shadow(field, &lists[FOLD_LATER_SLOTS]),
                       in_array(field, field->into, &lists[FOLD_LATERS]), ACTION_STORE);
}
