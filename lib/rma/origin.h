/* The origin's side: updates, and the links that carry them. */
#ifndef ACCRUE_RMA_ORIGIN_H
#define ACCRUE_RMA_ORIGIN_H

#include "data/view.h"
#include "rma/window.h"

#include <string.h>

/* ---- An update is one accumulate call, checked, while it is being turned into records ---- */

enum { NO_COUNTER = -1 };

struct update {
    const struct view *origin;
    const struct shape *shape; /* of the target, or NULL if that is one block */
    int64_t offset;            /* of the shape or the block, from the start of the window */
    int64_t bytes, done;
    int64_t grain; /* a packet holds whole multiples of this, which keeps elements atomic */
    int code;      /* the kernel's */
    int counter;   /* to raise at the target, or NO_COUNTER */
};

/* The grain for a target of this layout. */
int64_t update_mixed_grain(const struct layout *layout);
static inline int64_t update_grain(const struct layout *layout)
{
    return likely(layout->basic) ? layout->basic->size : update_mixed_grain(layout);
}

/* Aims the update at `shape`, which may prove to be one block. */
static inline void update_set_shape(struct update *update, const struct shape *shape)
{
    if (shape->kind == SHAPE_BLOCK)
        update->offset += shape->offset;
    else
        update->shape = shape;
}

/* Room in which update_encode and update_read are sure to advance. At most PAYLOAD_FLOOR. */
int64_t update_least_room(const struct update *update);

/* Writes records for as much of the rest as fits in `room`, and gives their length. */
int64_t update_encode(struct update *update, char *records, int64_t room);

static inline int64_t update_left(const struct update *update)
{
    return update->bytes - update->done;
}

/* Packs the next `bytes`. */
static inline void update_read(struct update *update, char *packed, int64_t bytes)
{
    const char *block = view_block(update->origin);
    if (likely(block))
        memcpy(packed, block + update->done, (size_t)bytes);
    else
        view_pack(update->origin, update->done, packed, bytes);
    update->done += bytes;
}

/* Writes the next `bytes` as one record for `offset`, and gives its length. */
static inline int64_t update_encode_block(struct update *update, char *records, int64_t offset,
                                          int64_t bytes)
{
    const struct record record = {.offset = offset,
                                  .bytes = (uint32_t)bytes,
                                  .code = (uint16_t)update->code,
                                  .form = RECORD_BLOCK};
    memcpy(records, &record, sizeof record);
    update_read(update, records + sizeof record, bytes);
    return (int64_t)sizeof record + bytes;
}

/* Applies an update whose target is this process. Under the lock. */
int update_apply_here(struct update update, const struct window_memory *memory);

/* A link is a window's traffic with one other rank, and the packets that it is made of. All of it
 * is under the lock, and whatever waits lets other threads in. */

/* A packet's payload is records. Its header's flags add to that, and take effect afterwards. */
enum {
    FLAG_BLOCK = 1,    /* the payload is bare data for the offset `value` and the kernel `spare` */
    FLAG_NOTIFY = 2,   /* raises the counter `tag` */
    FLAG_FLUSH = 4,    /* asks for an answer */
    FLAG_ANSWER = 8,   /* answers `value` flushes */
    FLAG_FENCE = 16,   /* the sender has reached round `tag` of a fence */
    FLAG_REFUSAL = 32, /* the sender found a packet malformed */
};

/* The most passes over arrivals that a call makes when it is not waiting for them. */
enum { SERVING_PASSES = 16 };

/* What a packet says besides its data. */
struct signal {
    int flags, tag;
};

struct link {
    char *batch;        /* records; NULL unless updates are waiting */
    int64_t fill, room; /* of the batch; both 0 without one */
    int64_t short_max;  /* a longer update is not worth gathering */
    int64_t batch_bytes;
    struct list waiting; /* in the window's list while it has a batch */

    bool is_dirty;           /* updates have gone since the last flush */
    int64_t asked, answered; /* my flushes */
    int64_t owed;            /* answers to its flushes */
    bool is_refused;         /* it sent something malformed, which is the next answer */
    struct pending_work answer;

    struct window *window;
    struct peer *peer;
    int rank;
    struct link *previous;
};

void links_open(struct window *window);
void links_close(struct window *window);

/* NULL if there is no memory. */
struct link *link_create(struct window *window, int rank);

static inline int link_get(struct window *window, int rank, struct link **link)
{
    *link = likely(window->links[rank]) ? window->links[rank] : link_create(window, rank);
    return likely(*link) ? MPI_SUCCESS : error_no_memory("the link to a target");
}

/* engine_wait, unless the peer has failed. */
int link_wait(const struct link *link, struct wait *wait);

/* Sends the batch, or else an empty packet, with a signal. */
int link_signal(struct link *link, struct signal signal);

/* Answers one more flush, now or as soon as there is room. */
void link_answer(struct link *link);

/* Returns once the update's origin has been read. It is passed by value so that the short way
   below can keep it in registers. */
int link_send(struct link *link, struct update update);

/* The same, at once for the commonest update: a short block with room in an open batch. */
static inline int link_put(struct link *link, struct update *update)
{
    const int64_t bytes = update->bytes;
    if (unlikely(update->shape || update->counter != NO_COUNTER || bytes > link->short_max ||
                 link->fill + (int64_t)sizeof(struct record) + bytes > link->room))
        return link_send(link, *update);
    link->fill += update_encode_block(update, link->batch + link->fill, update->offset, bytes);
    return MPI_SUCCESS;
}

#endif
