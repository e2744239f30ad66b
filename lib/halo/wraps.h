/* Wraps: the periodic axes that every block of a grid spans whole.
 *
 * Each rank folds its own opposite faces along them first, and the exchange then treats them as not
 * periodic. Faces stay whole boxes that way, with no edges to treat apart. */
#ifndef ACCRUE_HALO_WRAPS_H
#define ACCRUE_HALO_WRAPS_H

#include "halo/notes.h"
#include "halo/operands.h"

/* Adds an axis of an array of `volume` entries, with period < size <= 2 period. Faster axes come
   first. */
int wraps_add(struct wraps *wraps, int64_t volume, int64_t stride, int size, int period);

/* `shared` has the index of each entry that the exchange reads as its key, in order. Call it after
   the last wraps_add. */
int wraps_set_shared(struct wraps *wraps, const struct notes *shared);

/* Folds the faces of the arrays that are written. This and the next run under the lock, in a
   user's call. */
int wraps_fold(const struct wraps *wraps, const struct operands *operands);

/* Where the arrays may not change yet, what is sent is folded in a shadow of them. It is indexed
   as they are, but only its shared entries are ever touched. */
struct shadow {
    void **fields;
    void **into; /* a copy of the operands', which outlasts the call */
};

bool shadow_reserve(struct shadow *shadow, const struct wraps *wraps,
                    const struct operands *operands);
int shadow_fill(const struct shadow *shadow, const struct wraps *wraps,
                const struct operands *operands);

#endif
