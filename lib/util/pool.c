/* Pools: a list of spare blocks for each power of two. */
#include "util/pool.h"

#include "util/base.h"

#include <stdalign.h>
#include <stdlib.h>

struct pool_block {
    alignas(max_align_t) struct pool_block *next;
    int64_t room;
};

/* From 1 KiB up, a power of two has room for a header beside it. Up to ROUNDED_MAX every block is
   the largest of its list. Longer ones are rounded only a little, since address space may be
   limited. */
enum { SMALLEST = 64, HEADER_ROOM = 256, ROUNDED_MAX = MIB };

struct pool engine_pool = {.limit = 32 * MIB}, call_pool = {.limit = 256 * MIB};

static int list_for(int64_t bytes)
{
    const int64_t body = bytes > KIB + HEADER_ROOM ? bytes - HEADER_ROOM : min64(bytes, KIB);
    return 64 - __builtin_clzll((uint64_t)max64(body, SMALLEST) - 1);
}

static int64_t largest_of(int list)
{
    const int64_t body = INT64_C(1) << list;
    return body >= KIB ? body + HEADER_ROOM : body;
}

static struct pool_block *pop(struct pool *pool, int list)
{
    struct pool_block *block = pool->spare[list];
    pool->spare[list] = block->next;
    pool->kept -= block->room;
    return block;
}

static void block_free(const struct pool *pool, struct pool_block *block)
{
    if (pool->release)
        pool->release(block, sizeof *block + (size_t)block->room);
    else
        free(block);
}

/* The longest go first. */
OUT_OF_LINE static void shrink(struct pool *pool, int64_t kept)
{
    for (int list = COUNT_OF(pool->spare) - 1; list >= 0; list--)
        while (pool->spare[list] && pool->kept > kept)
            block_free(pool, pop(pool, list));
}

static struct pool_block *block_allocate(const struct pool *pool, int64_t room)
{
    struct pool_block *block =
        (pool->allocate ? pool->allocate : malloc)(sizeof *block + (size_t)room);
    if (block)
        block->room = room;
    return block;
}

OUT_OF_LINE static struct pool_block *block_create(struct pool *pool, int list, int64_t bytes)
{
    if (pool->spare[list]) /* too short, and this one takes its place */
        block_free(pool, pop(pool, list));
    const int64_t room = largest_of(list);
    struct pool_block *block =
        block_allocate(pool, bytes <= ROUNDED_MAX ? room : min64(room, bytes + bytes / 8));
    if (block)
        return block;
    shrink(pool, 0);
    return block_allocate(pool, bytes);
}

static void pool_lock(const struct pool *pool)
{
    if (unlikely(pool->mutex))
        pthread_mutex_lock(pool->mutex);
}

static void pool_unlock(const struct pool *pool)
{
    if (unlikely(pool->mutex))
        pthread_mutex_unlock(pool->mutex);
}

void *pool_get(struct pool *pool, int64_t bytes)
{
    if (unlikely((uint64_t)bytes > UINT64_C(1) << 61))
        return NULL;
    const int list = list_for(bytes);
    pool_lock(pool);
    struct pool_block *block = likely(pool->spare[list] && pool->spare[list]->room >= bytes)
                                   ? pop(pool, list)
                                   : block_create(pool, list, bytes);
    pool_unlock(pool);
    return block ? block + 1 : NULL;
}

/* The newest is the likeliest to be wanted again, so others make way for it. */
void pool_put(struct pool *pool, void *memory)
{
    struct pool_block *block = (struct pool_block *)memory - 1;
    if (unlikely(block->room > pool->limit + HEADER_ROOM)) {
        block_free(pool, block);
        return;
    }
    const int list = list_for(block->room);
    pool_lock(pool);
    if (unlikely(pool->kept + block->room > pool->limit))
        shrink(pool, pool->limit - block->room);
    block->next = pool->spare[list];
    pool->spare[list] = block;
    pool->kept += block->room;
    pool_unlock(pool);
}

int64_t pool_room(const void *memory)
{
    return ((const struct pool_block *)memory - 1)->room;
}

void pool_drain(struct pool *pool)
{
    pool_lock(pool);
    shrink(pool, 0);
    pool_unlock(pool);
}
