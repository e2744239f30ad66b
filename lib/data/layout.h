/* A layout is an MPI datatype, flattened once into strided runs. */
#ifndef ACCRUE_DATA_LAYOUT_H
#define ACCRUE_DATA_LAYOUT_H

#include "data/kernel.h"
#include "data/shape.h"
#include "util/base.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Immutable and counted. Data travels packed: `size` bytes an element, as MPI_Pack gives them. */
struct layout {
    int64_t size;
    int64_t extent;
    int64_t true_lb, true_ub; /* the bytes that one element touches */
    bool dense;               /* any number of elements are one block, which starts at true_lb */
    bool predefined;          /* lives for ever, so counting it is free */

    unsigned ops;               /* a bit for each `enum op` that applies */
    enum value value;           /* what its basic type holds */
    MPI_Datatype type;          /* of a predefined layout */
    const struct layout *basic; /* the one predefined type that it is made of, or NULL */
    int64_t lb;
    const struct shape *shape;
    const struct shape *value_shape; /* the same, but a value with a hole in it is one block */
};

/* The predefined layouts, hashed by handle. Filled by the first layout_find. */
enum { LAYOUT_TABLE_BITS = 9 };
extern const struct layout *_Atomic layout_table[1 << LAYOUT_TABLE_BITS];

static inline uint64_t layout_slot(MPI_Datatype type)
{
    return hash_bits((uintptr_t)type, LAYOUT_TABLE_BITS);
}

/* For MPI_DATATYPE_NULL with a count of 0, which MPICH accepts. */
extern const struct layout layout_of_nothing;

int layout_find(MPI_Datatype type, const char *name, const struct layout **layout);
void layout_count(const struct layout *layout, int change);

/* NULL for a derived type, and for any type before the first layout_find. */
static inline const struct layout *layout_if_predefined(MPI_Datatype type)
{
    const struct layout *known =
        atomic_load_explicit(&layout_table[layout_slot(type)], memory_order_acquire);
    return likely(known && known->type == type) ? known : NULL;
}

/* Derived layouts that were used lately. A type's deletion clears its entry before the handle can
   be reused. Empty under MPI_THREAD_MULTIPLE, where that could happen at any moment. */
enum { RECENT_LAYOUT_BITS = 6 };
extern struct recent_layout {
    MPI_Datatype type;
    const struct layout *layout;
} recent_layouts[1 << RECENT_LAYOUT_BITS];

static inline struct recent_layout *recent_layout_of(MPI_Datatype type)
{
    return &recent_layouts[hash_bits((uintptr_t)type, RECENT_LAYOUT_BITS)];
}

/* Borrows a layout for the length of the user's call, or gives NULL if that takes a call to MPI. */
static inline const struct layout *layout_if_known(MPI_Datatype type)
{
    const struct layout *predefined = layout_if_predefined(type);
    if (likely(predefined))
        return predefined;
    const struct recent_layout *recent = recent_layout_of(type);
    return recent->type == type ? recent->layout : NULL;
}

/* Gives a counted reference, which outlives MPI_Type_free. `name` is the argument's name, for the
   error. Called without the lock, after lifetime_begin. */
static inline int layout_get(MPI_Datatype type, const char *name, const struct layout **layout)
{
    *layout = layout_if_predefined(type);
    return likely(*layout) ? MPI_SUCCESS : layout_find(type, name, layout);
}

/* Neither calls MPI, and both are safe on any thread, with or without the lock. */
static inline void layout_retain(const struct layout *layout)
{
    if (!layout->predefined)
        layout_count(layout, 1);
}

static inline void layout_release(const struct layout *layout)
{
    if (!layout->predefined)
        layout_count(layout, -1);
}

#endif
