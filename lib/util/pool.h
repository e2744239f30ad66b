/* A pool keeps freed objects of one size, so that the steady state allocates nothing. Under the
 * lock. */
#ifndef ACCRUE_UTIL_POOL_H
#define ACCRUE_UTIL_POOL_H

#include <stdlib.h>

struct pool {
    size_t size;
    struct pooled {
        struct pooled *next;
    } * spare;
    int spare_count;
};

enum { POOL_SPARE_MAX = 4096 };

/* NULL if there is no memory. */
static inline void *pool_get(struct pool *pool)
{
    struct pooled *object = pool->spare;
    if (!object)
        return malloc(pool->size);
    pool->spare = object->next;
    pool->spare_count--;
    return object;
}

static inline void pool_put(struct pool *pool, void *object)
{
    if (pool->spare_count == POOL_SPARE_MAX) {
        free(object);
        return;
    }
    struct pooled *pooled = object;
    pooled->next = pool->spare;
    pool->spare = pooled;
    pool->spare_count++;
}

#endif
