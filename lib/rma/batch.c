/* Allocates batches as they are first needed, and keeps them for reuse. */
#include "rma/batch.h"

#include "transport/transport.h"
#include "util/base.h"

#include <stdlib.h>

/* Enough to make a system call's cost small beside that of the copying. */
enum { BATCH_MAX = 256 * KIB };

void batch_pool_init(struct batch_pool *pool, int64_t budget, int targets)
{
    const int64_t room = max64(min64(budget / targets, BATCH_MAX), PAYLOAD_FLOOR);
    *pool = (struct batch_pool){.room = room, .allowance = max64(budget / room, 1)};
}

void batch_pool_clear(struct batch_pool *pool)
{
    while (pool->spare) {
        struct batch *batch = pool->spare;
        pool->spare = batch->next;
        free(batch);
    }
}

struct batch *batch_take(struct batch_pool *pool)
{
    struct batch *batch = pool->spare;
    if (likely(batch))
        pool->spare = batch->next;
    else if (pool->allowance > 0 && (batch = malloc(sizeof *batch + (size_t)pool->room)))
        pool->allowance--;
    return batch;
}

void batch_return(struct batch_pool *pool, struct batch *batch)
{
    batch->next = pool->spare;
    pool->spare = batch;
}
