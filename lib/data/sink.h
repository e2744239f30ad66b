/* A sink reduces a stream into views. It always accepts: what lies past its limit, or cannot be
 * applied on this thread, it spills and applies later. Under the lock. */
#ifndef ACCRUE_DATA_SINK_H
#define ACCRUE_DATA_SINK_H

#include "data/reduce.h"
#include "data/spill.h"
#include "data/view.h"
#include "util/float_mode.h"

/* A stretch of the stream: view_bytes(&view) long. */
struct sink_part {
    struct view view;
    const struct reducer *reducer;
};

struct sink {
    int64_t capacity; /* the bytes that its parts hold */
    int64_t limit;    /* nothing at or past this offset is applied; starts at capacity */
    int64_t applied;  /* bytes, in all */
    int error;        /* the first failure's class; after one, data is counted and dropped */
    bool needs_mpi;   /* some part's reducer does */
    bool has_mode;
    femode_t mode;
    struct spill spill; /* what waits for the limit to move, or for leave to call MPI */

    struct piece *splits;         /* a tree of the units that have come only in part */
    const struct sink_part *part; /* the last one written to */
    int64_t part_start;           /* its offset in the stream */
    char *block;                  /* the whole stream, if it is one block that a kernel takes */
};

/* `parts` must outlive the sink. Needs no lock. */
static inline void sink_init(struct sink *sink, const struct sink_part parts[], int count)
{
    int64_t capacity = 0;
    bool needs_mpi = false;
    for (int i = 0; i < count; i++) {
        capacity += view_bytes(&parts[i].view);
        needs_mpi |= parts[i].reducer->needs_mpi;
    }
    sink->capacity = sink->limit = capacity;
    sink->applied = sink->part_start = 0;
    sink->error = MPI_SUCCESS;
    sink->needs_mpi = needs_mpi;
    sink->has_mode = false;
    sink->spill = (struct spill){NULL, NULL};
    sink->splits = NULL;
    sink->part = parts;
    sink->block = count == 1 && !needs_mpi ? view_block(&parts->view) : NULL;
}

/* For a sink that a later call or another thread may feed: it keeps to this thread's present
   floating-point mode. */
static inline void sink_keep_mode(struct sink *sink)
{
    sink->has_mode = true;
    sink->mode = float_mode_get();
}

/* Takes bytes [offset, offset + bytes) of the stream, which lie within capacity. Pieces may be
   unaligned, split elements and come in any order; those put in order are applied in order. */
void sink_put(struct sink *sink, int64_t offset, const char *data, int64_t bytes,
              bool may_call_mpi);

/* Puts all of `view`, which must be apart from the sink's views, at `offset`. */
void sink_put_view(struct sink *sink, int64_t offset, const struct view *view, bool may_call_mpi);

/* Puts every piece of `spill` without copying it, and leaves `spill` empty. */
void sink_take(struct sink *sink, struct spill *spill, bool may_call_mpi);

/* Applies what was spilled and now can be. Call it after moving the limit. */
void sink_drain(struct sink *sink, bool may_call_mpi);

/* The stream ends at `bytes`, all of it was put, and the limit is past it. Applies the rest, a
   final partial element too; then applied == bytes, unless that needs MPI and may not call it. */
void sink_finish(struct sink *sink, int64_t bytes, bool may_call_mpi);

/* Drops whatever is spilled. A finished sink holds nothing. */
void sink_clear(struct sink *sink);

#endif
