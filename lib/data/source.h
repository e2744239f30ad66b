/* A source reads views, one after another, into packets. Under the lock. */
#ifndef ACCRUE_DATA_SOURCE_H
#define ACCRUE_DATA_SOURCE_H

#include "data/spill.h"
#include "data/view.h"

#include "util/outbound.h"

struct source {
    int64_t bytes;  /* in all */
    int64_t offset; /* read so far */

    const char *block;       /* the whole stream, if it is one block of the user's memory */
    const struct view *view; /* the last one read from */
    int64_t view_start;      /* its offset in the stream */
    struct spill snapshot;
};

/* `views` must outlive the source. Needs no lock. */
static inline void source_init(struct source *source, const struct view views[], int count)
{
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += view_bytes(&views[i]);
    *source = (struct source){
        .bytes = bytes, .block = count == 1 ? view_block(views) : NULL, .view = views};
}

static inline void source_init_block(struct source *source, const char *block, int64_t bytes)
{
    *source = (struct source){.bytes = bytes, .block = block};
}

void source_gather(struct source *source, char *packet, int64_t bytes);

/* Packs the next `bytes`, which may end anywhere. */
static inline void source_read(struct source *source, char *packet, int64_t bytes)
{
    if (unlikely(!source->block)) {
        source_gather(source, packet, bytes);
        return;
    }
    const char *next = source->block + source->offset;
    source->offset += bytes;
    outbound_copy(packet, next, bytes);
}

/* The next `bytes` where they lie, if they are one block of the user's memory, else NULL. */
const char *source_peek(const struct source *source, int64_t bytes);
void source_skip(struct source *source, int64_t bytes);

/* Copies all that is unread aside, so that the views may change. False if there is no memory. */
bool source_snapshot(struct source *source);

/* Frees what is left of a snapshot. A source that was read to its end holds nothing. */
static inline void source_clear(struct source *source)
{
    spill_clear(&source->snapshot);
}

#endif
