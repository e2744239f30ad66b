/* The loop over a run's blocks that every kernel is made from. */
#ifndef ACCRUE_DATA_LOOPS_H
#define ACCRUE_DATA_LOOPS_H

#include "data/kernel.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Does STEP(memory, packed, BYTES) for each block of `run`. The run is copied first, since a store
   to memory could otherwise change it, as far as the compiler knows. */
#define EACH_BLOCK(STEP, BYTES)                                                                    \
    do {                                                                                           \
        const struct run each = *run;                                                              \
        if (each.indices)                                                                          \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * each.indices[i], packed + each.step * i, BYTES);       \
        else                                                                                       \
            for (int64_t i = 0; i < each.count; i++)                                               \
                STEP(memory + each.stride * i, packed + each.step * i, BYTES);                     \
    } while (0)

/* A case of `switch (run->bytes)`, in which the block's size is a constant. */
#define BLOCKS_OF(STEP, BYTES)                                                                     \
    case BYTES:                                                                                    \
        EACH_BLOCK(STEP, BYTES);                                                                   \
        break;

#endif
