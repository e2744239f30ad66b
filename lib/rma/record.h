/* A record is one piece of an update as it travels: where it goes, how it is combined, and its
 * data. The target checks each one before it touches memory. */
#ifndef ACCRUE_RMA_RECORD_H
#define ACCRUE_RMA_RECORD_H

#include <stdbool.h>
#include <stdint.h>

enum record_form {
    RECORD_BLOCK,   /* followed by the data */
    RECORD_STRIDED, /* by a struct repeat and the data */
    RECORD_INDEXED, /* by a struct repeat, an int for each block, and the data */
};

/* Records follow each other without padding, so they are read and written with memcpy. */
struct record {
    int64_t offset; /* from the start of the window */
    uint32_t bytes; /* of one block */
    uint16_t code;  /* the kernel's */
    uint16_t form;
};

/* Block i lies stride * i, or stride * indices[i], bytes past the record's offset. */
struct repeat {
    int64_t stride, count;
};

/* The memory that records may change. */
struct region {
    char *base;
    int64_t bytes;
};

/* Whether copies `first` to `last` of the bytes [low, high), each `stride` further on and all moved
   by `offset`, lie within the first `limit` bytes. Exact for any arguments. */
static inline bool copies_fit(int64_t offset, int64_t stride, int64_t first, int64_t last,
                              int64_t low, int64_t high, int64_t limit)
{
    int64_t a, b;
    if (__builtin_mul_overflow(first, stride, &a) || __builtin_mul_overflow(last, stride, &b) ||
        __builtin_add_overflow(a, offset, &a) || __builtin_add_overflow(b, offset, &b) ||
        __builtin_add_overflow(a < b ? a : b, low, &low) ||
        __builtin_add_overflow(a < b ? b : a, high, &high))
        return false;
    return low >= 0 && high <= limit;
}

/* Both are called under the lock, and give false at the first thing that is malformed. */
bool region_apply_block(const struct region *region, int64_t offset, unsigned code,
                        const char *data, int64_t bytes);
bool region_apply_records(const struct region *region, const char *records, int64_t bytes);

#endif
