/* The one kind of holding buffer: pieces of a stream that cannot be used yet. Under the lock. */
#ifndef ACCRUE_DATA_SPILL_H
#define ACCRUE_DATA_SPILL_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros is empty, and a spill may be moved by assignment. */
struct spill {
    struct piece *first, *last;
};

/* Keeps a copy. False if there is no memory. */
bool spill_put(struct spill *spill, int64_t offset, const char *data, int64_t bytes);
void spill_clear(struct spill *spill);

#endif
