/* An arena builds the shapes of one derived datatype, and owns the memory that they point to. */
#ifndef ACCRUE_DATA_ARENA_H
#define ACCRUE_DATA_ARENA_H

#include "data/shape.h"

/* All zeros is empty. */
struct arena {
    struct allocation *allocations;
};

void arena_free(struct arena *arena);

/* Each replaces `*shape`, whose elements lie `extent` or `stride` apart, by a shape made of it. */
int arena_repeat(struct arena *arena, struct shape *shape, int64_t count, int64_t stride);

/* Block i is lengths[i] elements, places[i] bytes in. Overwrites both arrays. */
int arena_index(struct arena *arena, struct shape *shape, int64_t extent, int64_t count,
                int64_t lengths[], int64_t places[]);

/* Sets `*shape` to `members`, one after another. */
int arena_join(struct arena *arena, struct shape *shape, const struct shape members[],
               int64_t count);

#endif
