/* Packs and reduces shapes: the visitor that hands each run to a kernel. */
#include "data/cursor.h"
#include "data/loops.h"
#include "util/base.h"
#include "util/list.h"

#include <stdlib.h>
#include <string.h>

/* Prefetching pays where one index is on average FAR_LEAP bytes from the next. Over narrow
   blocks the processor runs far enough ahead by itself. */
enum { FAR_LEAP = 1 * MIB, LEAP_SAMPLES = 8, NARROW_MAX = 8 };
enum { PREFETCH_AHEAD = 64, PREFETCH_BATCH = 16 };

/* Incoming data is often in another core's cache, and a loop with little to do for each line does
   not ask for enough lines at a time. */
enum { PACKED_AHEAD = 2 * KIB };

/* Moves data between memory and a packet: out of memory if there is no kernel. */
struct mover {
    struct cursor cursor;
    const struct kernel *kernel;
    const char *base, *packed;
};

/* A few neighbours in the middle tell whether a list leaps about an array too large for the cache.
 */
static bool run_is_far_flung(const struct run *run)
{
    if (!run->indices || run->count < 2 * PREFETCH_AHEAD || run->bytes <= NARROW_MAX)
        return false;
    int64_t leaps = 0;
    for (int64_t i = run->count / 2; i < run->count / 2 + LEAP_SAMPLES; i++)
        leaps += llabs((int64_t)run->indices[i + 1] - run->indices[i]);
    return leaps / LEAP_SAMPLES * llabs(run->stride) > FAR_LEAP;
}

__attribute__((noinline)) static void
run_move_prefetching(const struct kernel *kernel, char *memory, char *packed, const struct run *run)
{
    struct run batch = *run;
    for (int64_t done = 0, fetched = 0; done < run->count; done += batch.count) {
        for (const int64_t end = min64(done + PREFETCH_AHEAD, run->count); fetched < end;
             fetched++) {
            const char *block = memory + run->stride * run->indices[fetched];
            __builtin_prefetch(block);
            __builtin_prefetch(block + run->bytes - 1);
        }
        batch.count = min64(PREFETCH_BATCH, run->count - done);
        batch.indices = run->indices + done;
        if (kernel)
            kernel->run(memory, packed + done * run->step, &batch);
        else
            run_pack(memory, packed + done * run->step, &batch);
    }
}

/* Asks for each stretch of the packet while it reduces the one before. */
OUT_OF_LINE static void run_reduce_ahead(const struct kernel *kernel, char *memory,
                                         const char *packed, const struct run *run)
{
    struct run batch = *run;
    const int64_t most = PACKED_AHEAD / run->step + 1, total = run->count * run->step;
    for (int64_t done = 0, fetched = PACKED_AHEAD; done < run->count; done += batch.count) {
        batch.count = min64(most, run->count - done);
        const int64_t end = min64((done + batch.count) * run->step + PACKED_AHEAD, total);
        for (; fetched < end; fetched += CACHE_LINE)
            __builtin_prefetch(packed + fetched);
        batch.indices = run->indices + done;
        kernel->run(memory, packed + done * run->step, &batch);
    }
}

void run_reduce(const struct kernel *kernel, char *memory, const char *packed,
                const struct run *run)
{
    if (run->count == 1 && !run->indices)
        kernel->block(memory, packed, run->bytes);
    else if (unlikely(run_is_far_flung(run)))
        run_move_prefetching(kernel, memory, address_add(packed, 0), run);
    else if (run->indices && run->count * run->step > PACKED_AHEAD)
        run_reduce_ahead(kernel, memory, packed, run);
    else
        kernel->run(memory, packed, run);
}

static void mover_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                        int64_t position)
{
    const struct mover *mover = container_of(cursor, struct mover, cursor);
    char *memory = address_add(mover->base, offset), *packed = address_add(mover->packed, position);
    if (mover->kernel)
        run_reduce(mover->kernel, memory, packed, run);
    else if (run->count == 1 && !run->indices)
        memcpy(packed, memory, (size_t)run->bytes);
    else if (unlikely(run_is_far_flung(run)))
        run_move_prefetching(NULL, memory, packed, run);
    else
        run_pack(memory, packed, run);
}

void shape_pack(const struct shape *shape, const char *base, int64_t from, char *packed,
                int64_t bytes)
{
    struct mover mover = {{mover_visit, true}, NULL, base, packed};
    cursor_walk(&mover.cursor, shape, from, bytes);
}

void shape_reduce(const struct shape *shape, char *base, int64_t from, const char *packed,
                  int64_t bytes, const struct kernel *kernel)
{
    for (int64_t at = 0; at < min64(bytes, PACKED_AHEAD); at += CACHE_LINE)
        __builtin_prefetch(packed + at);
    struct mover mover = {{mover_visit, true}, kernel, base, packed};
    cursor_walk(&mover.cursor, shape, from, bytes);
}

/* This much is reduced and then copied back, while it is still in cache. */
enum { TILE_BYTES = 8 * KIB };

/* The other array stands in for packed data whose blocks are as far apart as those in memory. */
static void folder_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                         int64_t position)
{
    (void)position;
    const struct mover *folder = container_of(cursor, struct mover, cursor);
    const int64_t most = max64(1, TILE_BYTES / max64(run->bytes, CACHE_LINE));
    struct run tile = {.bytes = run->bytes, .stride = run->stride, .step = run->stride};
    for (int64_t done = 0; done < run->count; done += tile.count) {
        const int64_t at = offset + run_place(run, done);
        char *first = address_add(folder->base, at), *second = address_add(folder->packed, at);
        tile.count = run->indices ? 1 : min64(most, run->count - done);
        if (folder->kernel)
            run_reduce(folder->kernel, first, second, &tile);
        run_reduce(&copy_kernel, second, first, &tile);
    }
}

void shape_fold(const struct shape *shape, char *first, char *second, const struct kernel *kernel)
{
    struct mover folder = {{folder_visit, true}, kernel, first, second};
    cursor_walk(&folder.cursor, shape, 0, shape->size);
}
