/* Plans for a grid whose blocks each own a box.
 *
 * One block's ghosts of another's box form a box for each periodic image. Both ranks know both
 * blocks, and so work out the same boxes in the same order, with no more messages. Each is a list
 * of its own, which keeps its strides recognisable. */
#include "halo/block.h"

#include <stdlib.h>

/* The points of `owner`'s box that `haunted` holds. Offsets are into each block. */
struct meeting {
    const struct block *haunted, *owner;
    struct segment {
        int64_t ghost, owned, length;
    } segments[GRID_AXES_MAX];

    bool lists_ghosts; /* or else their owners */
    struct plan *plan; /* NULL while lists are only being counted */
    int64_t nlists;
};

/* In the order of the ghosts' own array. */
static void meeting_fill(const struct meeting *meeting, int indices[])
{
    const struct block *block = meeting->lists_ghosts ? meeting->haunted : meeting->owner;
    int64_t strides[GRID_AXES_MAX], first = 0, count = 1;
    block_strides(block, strides);
    for (int d = 0; d < GRID_AXES_MAX; d++)
        first += strides[d] *
                 (meeting->lists_ghosts ? meeting->segments[d].ghost : meeting->segments[d].owned);
    indices[0] = (int)first;
    for (int level = GRID_AXES_MAX - 1; level >= 0; level--) {
        const int d = block_axis_at(meeting->haunted, level);
        for (int64_t i = count; i < count * meeting->segments[d].length; i++)
            indices[i] = indices[i - count] + (int)strides[d];
        count *= meeting->segments[d].length;
    }
}

static int meeting_add_list(struct meeting *meeting)
{
    int64_t count = 1;
    bool is_the_box_itself = meeting->haunted->rank == meeting->owner->rank;
    for (int d = 0; d < GRID_AXES_MAX; d++) {
        count *= meeting->segments[d].length;
        is_the_box_itself &= meeting->segments[d].ghost == meeting->segments[d].owned;
    }
    const int64_t list = meeting->nlists;
    meeting->nlists += !is_the_box_itself;
    if (is_the_box_itself || !meeting->plan)
        return MPI_SUCCESS;
    int *indices = malloc((size_t)count * sizeof *indices);
    if (!indices)
        return error_no_memory("a halo's lists");
    meeting_fill(meeting, indices);
    meeting->plan->ranks[list] = (meeting->lists_ghosts ? meeting->owner : meeting->haunted)->rank;
    const int code = index_list_set(&meeting->plan->lists[list], indices, count);
    free(indices);
    return code;
}

// NOLINTNEXTLINE(misc-no-recursion): one call for each axis
static int meeting_walk(struct meeting *meeting, int level)
{
    if (level == GRID_AXES_MAX)
        return meeting_add_list(meeting);
    const int d = block_axis_at(meeting->haunted, level);
    const struct axis *axis = &meeting->haunted->axes[d], *box = &meeting->owner->owned[d];
    struct segment *segment = &meeting->segments[d];
    for (int64_t offset = axis_next_shared(axis, box, 0); offset < axis->size;
         offset = axis_next_shared(axis, box, offset + segment->length)) {
        const int64_t within = axis_offset(box, axis->start + offset);
        *segment = (struct segment){offset, within + box->start - meeting->owner->axes[d].start,
                                    min64(axis->size - offset, box->size - within)};
        TRY(meeting_walk(meeting, level + 1));
    }
    return MPI_SUCCESS;
}

static int meetings_walk(struct meeting *meeting, const struct block *mine,
                         const struct block_list *blocks, bool lists_ghosts)
{
    meeting->lists_ghosts = lists_ghosts;
    for (const struct block *other = blocks->items; other < blocks->items + blocks->count;
         other++) {
        meeting->haunted = lists_ghosts ? mine : other;
        meeting->owner = lists_ghosts ? other : mine;
        if (boxes_overlap(meeting->haunted->axes, meeting->owner->owned))
            TRY(meeting_walk(meeting, 0));
    }
    return MPI_SUCCESS;
}

int plan_from_owned_blocks(struct plan *plan, const struct block *mine,
                           const struct block_list *blocks)
{
    for (const struct block *other = blocks->items; other < blocks->items + blocks->count; other++)
        if (other->rank != mine->rank && boxes_overlap(mine->owned, other->owned))
            return error_set(MPI_ERR_ARG, "the owned boxes of ranks %d and %d overlap", mine->rank,
                             other->rank);
    struct meeting meeting = {0};
    TRY(meetings_walk(&meeting, mine, blocks, true));
    const int64_t nsends = meeting.nlists;
    TRY(meetings_walk(&meeting, mine, blocks, false));
    TRY(directed_init(plan, PLAN_OWNED, nsends, meeting.nlists - nsends));
    meeting = (struct meeting){.plan = plan};
    TRY(meetings_walk(&meeting, mine, blocks, true));
    TRY(meetings_walk(&meeting, mine, blocks, false));
    directed_schedule(plan, mine->rank);
    return MPI_SUCCESS;
}
