/* A source reads views, one after another, into packets. Under the lock. */
#ifndef ACCRUE_DATA_SOURCE_H
#define ACCRUE_DATA_SOURCE_H

#include "data/spill.h"
#include "data/view.h"

struct source {
    int64_t bytes;  /* in all */
    int64_t offset; /* read so far */
};

/* `views` must outlive the source. Needs no lock. */
void source_init(struct source *source, const struct view views[], int count);

/* Packs the next `bytes`, which may end anywhere. */
void source_read(struct source *source, char *packet, int64_t bytes);

/* The next `bytes` where they lie, if they are one block of the user's memory, else NULL. */
const char *source_peek(const struct source *source, int64_t bytes);
void source_skip(struct source *source, int64_t bytes);

/* Copies all that is unread aside, so that the views may change. False if there is no memory. */
bool source_snapshot(struct source *source);

/* Frees what is left of a snapshot. A source that was read to its end holds nothing. */
void source_clear(struct source *source);

#endif
