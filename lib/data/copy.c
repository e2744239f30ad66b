/* The kernels that only copy: into memory for MPI_REPLACE, and out of it to pack. */
#include "data/loops.h"

#include <string.h>

/* Entries of 1, 2, 3, 4 and 6 values of 1, 2, 4 and 8 bytes. */
#define USUAL_SIZES(X, STEP)                                                                       \
    X(STEP, 1, 4)                                                                                  \
    X(STEP, 2, 4)                                                                                  \
    X(STEP, 3, 1)                                                                                  \
    X(STEP, 4, 4)                                                                                  \
    X(STEP, 6, 1)                                                                                  \
    X(STEP, 8, 4)                                                                                  \
    X(STEP, 12, 2)                                                                                 \
    X(STEP, 16, 4)                                                                                 \
    X(STEP, 24, 2)                                                                                 \
    X(STEP, 32, 2)                                                                                 \
    X(STEP, 48, 1)

/* Up to SHORT_BLOCK bytes, a few moves in line beat a call. */
enum { MOVE = 16, SHORT_BLOCK = 128 };

ALWAYS_INLINE void copy_bytes(char *to, const char *from, int64_t bytes)
{
    if (__builtin_constant_p(bytes) || bytes < MOVE || bytes > SHORT_BLOCK) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
    for (int64_t i = 0; i < bytes - MOVE; i += MOVE)
        memcpy(to + i, from + i, MOVE);
    memcpy(to + bytes - MOVE, from + bytes - MOVE, MOVE);
}

ALWAYS_INLINE void pack_bytes(const char *memory, char *packed, int64_t bytes)
{
    copy_bytes(packed, memory, bytes);
}

static void copy_block(char *memory, const char *packed, int64_t bytes)
{
    memmove(memory, packed, (size_t)bytes);
}

static void copy_run(char *memory, const char *packed, const struct run *run)
{
    switch (run->bytes) {
        USUAL_SIZES(BLOCKS_OF, copy_bytes)
    default:
        EACH_BLOCK(copy_bytes, each.bytes, 1);
    }
}

void run_pack(const char *memory, char *packed, const struct run *run)
{
    switch (run->bytes) {
        USUAL_SIZES(BLOCKS_OF, pack_bytes)
    default:
        EACH_BLOCK(pack_bytes, each.bytes, 1);
    }
}

const struct kernel copy_kernel = {.block = copy_block, .run = copy_run, .width = 1};
