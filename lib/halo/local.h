/* What an exchange on a shared or grid halo does inside its rank, straight from array to array.
 * Under the lock, in a user's call, except where a plan is being made. */
#ifndef ACCRUE_HALO_LOCAL_H
#define ACCRUE_HALO_LOCAL_H

#include "data/reduce.h"
#include "halo/plan.h"

/* One of an exchange's arrays, checked. It holds a reference to its layout. */
struct field {
    char *from, *into; /* the user's */
    char *sent, *work; /* what messages read and change: those two, or a shadow */
    const struct layout *layout, *work_layout; /* of the first two, and of the second two */
    struct reducer reducers[ACTIONS]; /* past the first, only those that the plan may use */
    const char *shifts;               /* the user's, or NULL */
    const struct kernel *add;         /* for those */
};

static inline struct view view_of_list(char *array, const struct layout *layout,
                                       const struct index_list *list)
{
    if (list->count == 0 || index_list_is_range(list)) {
        const int64_t first = list->count > 0 ? list->min : 0;
        return (struct view){address_add(array, first * layout->extent), layout, list->count, NULL,
                             NULL};
    }
    return (struct view){array, layout, list->count, list, NULL};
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

/* Gives every copy of an inner point, or of one on opposite faces, the total. In `into`. */
int inner_fold(const struct plan *plan, const struct field fields[], int nfields);
int periodic_fold(const struct periodic_axes *periodic, const struct field *field);

/* A shadow is scratch for a field. It holds a plan's slots; or where the arrays may
   not change yet, the entries of periodic axes that are sent, at their own indices. */

/* Points the fields at theirs, and gives the one block of the pool that they lie in, or NULL. */
char *shadows_reserve(const struct plan *plan, struct field fields[], int nfields);

/* Leaves this rank's subtotals there. */
int shadow_fill(const struct plan *plan, const struct field *field);

/* Gives every copy of a boundary point what its slot holds. Any thread may call it. */
void slots_spread(const struct plan *plan, const struct field *field);

/* ---- The periodic axes that every block of a grid spans whole ----
 *
 * Each rank folds its own opposite faces along them first, and the exchange then treats them as not
 * periodic. Faces stay whole boxes that way, with no edges to treat apart. */

/* Adds an axis of an array of `volume` entries, with period < size <= 2 period. Faster axes come
   first. */
int periodic_add(struct periodic_axes *periodic, int64_t volume, int64_t stride, int size,
                 int period);

/* `shared` has the index of each entry that the exchange reads as its key, in order. Call it after
   the last periodic_add. */
int periodic_set_shared(struct periodic_axes *periodic, const struct tuples *shared);

#endif
