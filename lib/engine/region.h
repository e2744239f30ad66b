/* A region is memory from Accrue_Alloc_shared, which the node's other ranks can read in place. */
#ifndef ACCRUE_ENGINE_REGION_H
#define ACCRUE_ENGINE_REGION_H

#include <stdbool.h>
#include <stdint.h>

/* A place in one process's part of a region, in terms that another process can use. */
struct region_address {
    uint64_t region;
    int64_t offset;
};

/* Both under the lock. A process can read any of its own memory, in a region or not. */

/* False unless `reader` can read this process's block in place. */
bool region_locate(const char *block, int64_t bytes, uint64_t reader,
                   struct region_address *address);

/* NULL unless the bytes lie wholly in `owner`'s part of a region. */
const char *region_resolve(const struct region_address *address, int64_t bytes, uint64_t owner);

#endif
