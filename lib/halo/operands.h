/* An exchange's arguments, and how its lists pick entries from them. */
#ifndef ACCRUE_HALO_OPERANDS_H
#define ACCRUE_HALO_OPERANDS_H

#include "data/reducer.h"
#include "halo/plan.h"

/* Field f is read from from[f] and reduced into into[f]. */
struct operands {
    int schedule; /* which of the plan's */
    int nfields;
    void *const *from, *const *into;
    const struct layout *layout;
    struct reducer reducers[ACTIONS]; /* past the first, only those that the schedule may use */
};

static inline struct view view_of_list(void *array, const struct layout *layout,
                                       const struct index_list *list)
{
    if (list->count == 0 || index_list_is_range(list)) {
        const int64_t first = list->count > 0 ? list->min : 0;
        return (struct view){address_add(array, first * layout->extent), layout, list->count, NULL};
    }
    return (struct view){array, layout, list->count, list};
}

/* The addresses that the entries within `indices` lie between. */
static inline struct bounds array_bounds(const void *array, const struct layout *layout,
                                         struct bounds indices)
{
    const int64_t base = (int64_t)(intptr_t)array;
    const int64_t first = indices.min * layout->extent, last = indices.max * layout->extent;
    return (struct bounds){base + min64(first, last) + layout->true_lb,
                           base + max64(first, last) + layout->true_ub - 1};
}

#endif
