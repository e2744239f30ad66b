/* A shape says where the bytes of a packed stream lie in memory, as a tree of strided runs. */
#ifndef ACCRUE_DATA_SHAPE_H
#define ACCRUE_DATA_SHAPE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum shape_kind {
    SHAPE_BLOCK,  /* `size` bytes in a row */
    SHAPE_REPEAT, /* `count` copies of `inner`; copy i at stride * (indices ? indices[i] : i) */
    /* `count` spans. Span i is copies starts[i] up to starts[i + 1] of `inner`, or just one,
       `stride` apart. It lies at scale * indices[i], or without those at places[i]. */
    SHAPE_SPANS,
    SHAPE_SEQUENCE, /* the `count` shapes of the array `inner`; shape i starts at packed byte
                       places[i] */
};

/* Shapes own nothing, and may be copied. No shape inside another is empty. */
struct shape {
    enum shape_kind kind;
    int64_t size;      /* packed bytes */
    int64_t offset;    /* moves the whole shape */
    int64_t low, high; /* the memory that it touches, `offset` included */
    int64_t blocks;    /* how many separate blocks, at most */
    int64_t count, stride, scale;
    const struct shape *inner;
    const int *indices, *starts;
    const MPI_Aint *places;
};

/* This and shape_scatter name every field. Otherwise compilers clear the struct first, with a
   string instruction that takes longer than a short walk. */
static inline struct shape shape_block(int64_t bytes)
{
    return (struct shape){.kind = SHAPE_BLOCK,
                          .size = bytes,
                          .offset = 0,
                          .low = 0,
                          .high = bytes,
                          .blocks = 1,
                          .count = 1,
                          .stride = bytes,
                          .scale = 1,
                          .inner = NULL,
                          .indices = NULL,
                          .starts = NULL,
                          .places = NULL};
}

static inline void shape_move(struct shape *shape, int64_t bytes)
{
    shape->offset += bytes;
    shape->low += bytes;
    shape->high += bytes;
}

/* `count` copies of `inner`, which must outlive the result, in the simplest form. */
void shape_repeat(struct shape *shape, const struct shape *inner, int64_t count, int64_t stride);

/* `copies` copies of `inner`, whose offsets lie between two bounds given in either order. The
   caller says where each one is. */
void shape_scatter(struct shape *shape, const struct shape *inner, int64_t copies, int64_t bound,
                   int64_t other_bound);

/* True only if no byte of `a` is also one of `b`, which lies `distance` bytes further on. */
bool shapes_are_apart(const struct shape *a, const struct shape *b, int64_t distance);

#endif
