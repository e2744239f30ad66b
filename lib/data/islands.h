/* Scratch for a shape whose few blocks lie terabytes apart, as from MPI_BOTTOM. The address space
 * may have no gap that wide, so only the islands around the blocks are mapped. */
#ifndef ACCRUE_DATA_ISLANDS_H
#define ACCRUE_DATA_ISLANDS_H

#include "data/cursor.h"

enum { ISLANDS_MAX = 256 };

struct islands {
    struct cursor cursor;
    uintptr_t buffer, shift;
    int count; /* above ISLANDS_MAX if there are too many */
    uintptr_t starts[ISLANDS_MAX];
};

/* Maps a twin of the shape at `buffer`, equally aligned, and gives its base. False if it cannot. */
bool islands_map(struct islands *islands, const struct shape *shape, const char *buffer,
                 char **twin);
void islands_unmap(const struct islands *islands);

#endif
