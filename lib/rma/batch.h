/* Batches: the buffers in which small updates gather, within a window's budget. Under the lock. */
#ifndef ACCRUE_RMA_BATCH_H
#define ACCRUE_RMA_BATCH_H

#include <stdint.h>

struct batch {
    struct batch *next; /* while it is spare */
    char records[];
};

struct batch_pool {
    int64_t room;      /* of each batch */
    int64_t allowance; /* how many more may be allocated */
    struct batch *spare;
};

/* Makes batches smaller where there are many targets, so that more of them can have one. */
void batch_pool_init(struct batch_pool *pool, int64_t budget, int targets);

/* Every batch must have been returned. */
void batch_pool_clear(struct batch_pool *pool);

/* NULL if all are in use. */
struct batch *batch_take(struct batch_pool *pool);
void batch_return(struct batch_pool *pool, struct batch *batch);

#endif
