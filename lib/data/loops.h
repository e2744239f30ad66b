/* The loop over a run's blocks that every kernel is made from. */
#ifndef ACCRUE_DATA_LOOPS_H
#define ACCRUE_DATA_LOOPS_H

#include "data/kernel.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define PRAGMA(text) _Pragma(#text)

/* Does STEP(memory, packed, BYTES) for each block of `run`. The run is copied first, since a store
   to memory could otherwise change it, as far as the compiler knows. */
#define EACH_BLOCK(STEP, BYTES, UNROLL)                                                            \
    do {                                                                                           \
        const struct run each = *run;                                                              \
        if (each.indices) {                                                                        \
            PRAGMA(GCC unroll UNROLL)                                                              \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * each.indices[i], packed + each.step * i, BYTES);       \
        } else {                                                                                   \
            PRAGMA(GCC unroll UNROLL)                                                              \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * i, packed + each.step * i, BYTES);                     \
        }                                                                                          \
    } while (0)

/* A case of `switch (run->bytes)`, in which the block's size is a constant. */
#define BLOCKS_OF(STEP, BYTES, UNROLL)                                                             \
    case BYTES:                                                                                    \
        EACH_BLOCK(STEP, BYTES, UNROLL);                                                           \
        break;

#endif
