/* Blocks of a structured grid, and how a rank finds those that overlap its own. */
#ifndef ACCRUE_HALO_BLOCK_H
#define ACCRUE_HALO_BLOCK_H

#include "halo/plan.h"

struct axis {
    int start, size, period;
};

/* One rank's array. Axes past the user's last are one point long. */
struct block {
    int rank;
    int order;
    struct axis axes[GRID_AXES_MAX];
    struct axis owned[GRID_AXES_MAX]; /* the box that it owns, if the grid has owners */
};

struct block_list {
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
static inline int64_t axis_next_shared(const struct axis *theirs, const struct axis *mine,
                                       int64_t offset)
{
    const int64_t at = axis_offset(mine, theirs->start + offset);
    if (at < 0)
        return offset - at;
    if (at < mine->size)
        return offset;
    return mine->period > 0 ? offset + mine->period - at : theirs->size;
}

static inline bool block_is_empty(const struct block *block)
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (block->axes[d].size == 0)
            return true;
    return false;
}

static inline bool boxes_overlap(const struct axis a[], const struct axis b[])
{
    for (int d = 0; d < GRID_AXES_MAX; d++)
        if (b[d].size == 0 || axis_next_shared(&a[d], &b[d], 0) >= a[d].size)
            return false;
    return true;
}

/* Level 0 is the axis that varies slowest in memory. */
static inline int block_axis_at(const struct block *block, int level)
{
    return block->order == MPI_ORDER_C ? level : GRID_AXES_MAX - 1 - level;
}

/* The entries from one point to the next along each axis. Gives the block's volume. */
static inline int64_t block_strides(const struct block *block, int64_t strides[GRID_AXES_MAX])
{
    int64_t volume = block_is_empty(block) ? 0 : 1;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        strides[block_axis_at(block, level)] = volume;
        volume *= block->axes[block_axis_at(block, level)].size;
    }
    return volume;
}

/* Collective, as a sparse exchange is, but the error may be this rank's alone. Gives the
   blocks that share a point with `mine`, that one too, by rank. Free
   their items even after an error. */
int block_find_neighbours(const struct team *team, int code, const struct block *mine,
                          struct block_list *found);

/* Local. A directed plan between the ghosts and the owned boxes of those blocks. */
int plan_from_owned_blocks(struct plan *plan, const struct block *mine,
                           const struct block_list *blocks);

#endif
