/* The one walk over memory: a cursor hands any stretch of a shape to a visitor, as runs. */
#ifndef ACCRUE_DATA_CURSOR_H
#define ACCRUE_DATA_CURSOR_H

#include "data/kernel.h"
#include "data/shape.h"

/* Embed it in a struct that holds what `visit` needs. */
struct cursor {
    /* The run starts `offset` bytes into memory, and `position` bytes into the walked stretch. */
    void (*visit)(struct cursor *cursor, const struct run *run, int64_t offset, int64_t position);

    /* Lets many small elements be visited member by member, which makes for longer runs. Without
       it runs come in packed order, and run->step == run->bytes. */
    bool interleaves;
};

/* Visits packed bytes [from, from + bytes) of `shape`. Blocks are cut only at those two ends. */
void cursor_walk(struct cursor *cursor, const struct shape *shape, int64_t from, int64_t bytes);

/* Either may be negative, and `base` may be MPI_BOTTOM, so this is not pointer arithmetic. */
static inline char *address_add(const char *base, int64_t offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset);
}

/* Calls a kernel on packed data: memory = packed op memory, for each block of `run`. */
void run_reduce(const struct kernel *kernel, char *memory, const char *packed,
                const struct run *run);

/* Copy that stretch of a shape at `base` to `packed`, or combine `packed` with it. */
void shape_pack(const struct shape *shape, const char *base, int64_t from, char *packed,
                int64_t bytes);
void shape_reduce(const struct shape *shape, char *base, int64_t from, const char *packed,
                  int64_t bytes, const struct kernel *kernel);

/* For two arrays of one shape: first = second op first, unless `kernel` is NULL, and then
   second = first. */
void shape_fold(const struct shape *shape, char *first, char *second, const struct kernel *kernel);

/* For two such arrays: into = from op into. */
void shape_reduce_alike(const struct shape *shape, char *into, const char *from,
                        const struct kernel *kernel);

#endif
