/* A rank's part of a window, and the one routine that carries out operations on it. */
#ifndef ACCRUE_RMA_MEMORY_H
#define ACCRUE_RMA_MEMORY_H

#include "data/cursor.h"
#include "util/base.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

/* ThreadSanitizer refuses fences, and cannot see the other processes that these are for. */
#ifdef __SANITIZE_THREAD__
#define FENCE(order) atomic_signal_fence(order)
#else
#define FENCE(order) atomic_thread_fence(order)
#endif

/* Each stripe of memory that several processes change has a lock. With one for the whole, origins
   would queue behind each other's long updates; with one for each element, those would crawl. */
enum { STRIPE_BITS = 16 };

struct stripe {
    _Alignas(CACHE_LINE) _Atomic uint64_t turns; /* odd while it is held */
};

struct window_memory {
    char *base;
    int64_t bytes;
    struct stripe *stripes; /* NULL if only its own process changes it, under the lock */
};

static inline int64_t stripes_needed(int64_t bytes)
{
    return (bytes >> STRIPE_BITS) + 1;
}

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

/* The stripes that a thread has locked. They are taken in rising order, and a stripe is let go only
   once the next is held, so a value that lies across two is never seen half changed. A holder waits
   for nothing but further stripes. */
struct hold {
    const struct window_memory *memory;
    int64_t first, end;
};

void stripe_wait(struct stripe *stripe);

static inline bool stripe_try(struct stripe *stripe)
{
    return !(atomic_fetch_or(&stripe->turns, 1) & 1);
}

static inline void stripe_lock(struct stripe *stripe)
{
    if (unlikely(!stripe_try(stripe)))
        stripe_wait(stripe);
    FENCE(memory_order_release); /* so that a glance sees the turn before any change */
}

static inline void hold_release(struct hold *hold)
{
    for (; hold->first < hold->end; hold->first++) {
        _Atomic uint64_t *turns = &hold->memory->stripes[hold->first].turns;
        atomic_store_explicit(turns, atomic_load_explicit(turns, memory_order_relaxed) + 1,
                              memory_order_release);
    }
}

void hold_move(struct hold *hold, int64_t first, int64_t end);

/* Covers the bytes [low, high). */
static inline void hold_cover(struct hold *hold, int64_t low, int64_t high)
{
    const int64_t first = low >> STRIPE_BITS, end = ((high - 1) >> STRIPE_BITS) + 1;
    if (!hold->memory->stripes || (first >= hold->first && end <= hold->end))
        return;
    if (likely(hold->first == hold->end && end - first == 1)) {
        stripe_lock(&hold->memory->stripes[first]);
        *hold = (struct hold){hold->memory, first, end};
        return;
    }
    hold_move(hold, first, end);
}

static inline void block_copy(char *to, const char *from, int64_t bytes)
{
    if (bytes == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else
        memmove(to, from, (size_t)bytes);
}

static inline bool block_is_in_one_stripe(int64_t offset, int64_t bytes)
{
    return (offset ^ (offset + bytes - 1)) >> STRIPE_BITS == 0;
}

/* Copies a block of one stripe without its lock, so that readers do not take the lock's cache line
   from each other. False if a holder may have changed it meanwhile. */
static inline bool memory_glance(const struct window_memory *memory, int64_t offset, int64_t bytes,
                                 char *copy)
{
    const _Atomic uint64_t *turns = &memory->stripes[offset >> STRIPE_BITS].turns;
    const uint64_t before = atomic_load_explicit(turns, memory_order_acquire);
    block_copy(copy, memory->base + offset, bytes);
    FENCE(memory_order_acquire);
    return (before & ~UINT64_C(1)) == atomic_load_explicit(turns, memory_order_relaxed);
}

/* What is done to some blocks. Both arrays are packed, and either may be NULL. */
struct effect {
    const struct kernel *kernel;
    const char *data; /* memory = data op memory */
    char *old;        /* gets the values from before that */
};

static inline struct effect effect_after(struct effect effect, int64_t bytes)
{
    return (struct effect){effect.kernel, effect.data ? effect.data + bytes : NULL,
                           effect.old ? effect.old + bytes : NULL};
}

/* For blocks that the caller has found to lie within the memory, and to hold whole values. */
void hold_apply_run(struct hold *hold, int64_t offset, const struct run *run, struct effect effect);

/* The same for one block, at once if it is in one stripe. */
static inline void hold_apply(struct hold *hold, int64_t offset, int64_t bytes,
                              struct effect effect)
{
    if (unlikely(effect.kernel->overhang || !block_is_in_one_stripe(offset, bytes))) {
        hold_apply_run(hold, offset, &(struct run){.count = 1, .bytes = bytes, .step = bytes},
                       effect);
        return;
    }
    char *block = hold->memory->base + offset;
    hold_cover(hold, offset, offset + bytes);
    if (effect.old)
        block_copy(effect.old, block, bytes);
    if (effect.data)
        effect.kernel->block(block, effect.data, bytes);
}

/* Stores `effect.data` only where the memory equals `expected`. `effect.old` is apart from both. */
static inline void hold_swap(struct hold *hold, int64_t offset, int64_t bytes, struct effect effect,
                             const char *expected)
{
    hold_cover(hold, offset, offset + bytes);
    memcpy(effect.old, hold->memory->base + offset, (size_t)bytes);
    if (memcmp(effect.old, expected, (size_t)bytes) == 0)
        memcpy(hold->memory->base + offset, effect.data, (size_t)bytes);
}

#endif
