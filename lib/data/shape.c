/* Builds shapes in their simplest form, and tells when two cannot touch. */
#include "data/shape.h"

#include "util/base.h"

#include <stdlib.h>

void shape_scatter(struct shape *shape, const struct shape *inner, int64_t copies, int64_t bound,
                   int64_t other_bound)
{
    *shape = (struct shape){.kind = SHAPE_REPEAT,
                            .size = copies * inner->size,
                            .offset = 0,
                            .low = inner->low + min64(bound, other_bound),
                            .high = inner->high + max64(bound, other_bound),
                            .blocks = copies * inner->blocks,
                            .count = copies,
                            .stride = 0,
                            .scale = 1,
                            .inner = inner,
                            .indices = NULL,
                            .starts = NULL,
                            .places = NULL};
}

static bool is_strided(const struct shape *shape)
{
    return shape->kind == SHAPE_REPEAT && !shape->indices;
}

void shape_repeat(struct shape *shape, const struct shape *inner, int64_t count, int64_t stride)
{
    if (count == 0 || inner->size == 0) {
        *shape = shape_block(0);
    } else if (count == 1) {
        *shape = *inner;
    } else if (inner->kind == SHAPE_BLOCK && stride == inner->size) {
        *shape = shape_block(count * stride);
        shape_move(shape, inner->offset);
    } else if (is_strided(inner) && stride == inner->count * inner->stride) {
        const int64_t copies = count * inner->count;
        shape_scatter(shape, inner->inner, copies, 0, (copies - 1) * inner->stride);
        shape->stride = inner->stride;
        shape_move(shape, inner->offset);
    } else {
        shape_scatter(shape, inner, count, 0, (count - 1) * stride);
        shape->stride = stride;
    }
}

/* Bytes [low, low + width) hold a shape, once its addresses are taken modulo some period. */
struct footprint {
    int64_t low, width;
};

static struct footprint shape_footprint(const struct shape *shape, int64_t period)
{
    struct footprint added = {0, 0};
    for (; shape->kind == SHAPE_REPEAT; shape = shape->inner) {
        added.low += shape->offset;
        if (shape->stride % period != 0) {
            added.low += shape->low - shape->offset - shape->inner->low;
            added.width += (shape->high - shape->low) - (shape->inner->high - shape->inner->low);
        }
    }
    return (struct footprint){added.low + shape->low, added.width + shape->high - shape->low};
}

/* Tries each of a's strides as the period: opposite faces of an array take different places in
   every row or plane, and members of a struct in every element. */
static bool strides_separate(const struct shape *a, const struct shape *b, int64_t distance)
{
    for (const struct shape *level = a; level->kind == SHAPE_REPEAT; level = level->inner) {
        const int64_t period = llabs(level->stride);
        if (period == 0)
            continue;
        const struct footprint of_a = shape_footprint(a, period);
        const struct footprint of_b = shape_footprint(b, period);
        int64_t gap = (of_b.low + distance - of_a.low) % period;
        if (gap < 0)
            gap += period;
        if (gap >= of_a.width && gap + of_b.width <= period)
            return true;
    }
    return false;
}

bool shapes_are_apart(const struct shape *a, const struct shape *b, int64_t distance)
{
    return a->high <= b->low + distance || b->high + distance <= a->low ||
           strides_separate(a, b, distance) || strides_separate(b, a, -distance);
}
