/* Blocks of a structured grid, and how a rank finds those that overlap its own. */
#ifndef ACCRUE_HALO_BLOCK_H
#define ACCRUE_HALO_BLOCK_H

#include "engine/team.h"
#include "halo/plan.h"

#include <stdbool.h>
#include <stdint.h>

struct axis {
    int start, size, period;
};

/* One rank's array. Axes past the user's last are one point long. */
struct block {
    int rank;
    int order;
    struct axis axes[GRID_AXES_MAX];
};

struct blocks {
    struct block *items;
    int64_t count;
};

/* The least offset from the start of `axis` that falls on global point `point`. It is negative or
   past the size if the block does not hold the point. */
static inline int64_t axis_offset(const struct axis *axis, int64_t point)
{
    const int64_t offset = point - axis->start;
    if (axis->period == 0 || (offset >= 0 && offset < axis->period))
        return offset;
    return (offset % axis->period + axis->period) % axis->period;
}

/* The least offset into `theirs`, from `offset` on, whose point `mine` also holds. It is not less
   than their size if there is none. */
int64_t axis_next_shared(const struct axis *theirs, const struct axis *mine, int64_t offset);

bool block_is_empty(const struct block *block);

/* Collective, as the calls of discovery.h are, but the error may be this rank's alone. Gives the
   other blocks that share a point with `mine`, in any order and perhaps more than once. Free
   their items even after an error. */
int block_find_neighbours(const struct team *team, int code, const struct block *mine,
                          struct blocks *found);

#endif
