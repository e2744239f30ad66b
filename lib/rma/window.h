/* An attached window, and the records that change its memory. */
#ifndef ACCRUE_RMA_WINDOW_H
#define ACCRUE_RMA_WINDOW_H

#include "engine/channel.h"
#include "engine/progress.h"
#include "engine/watch.h"
#include "util/float_mode.h"

#include <accrue.h>
#include <stdbool.h>
#include <stdint.h>

/* A record is one piece of an update as it travels: where it goes, how it is combined, and its
 * data. The target checks each one before it touches memory. */

enum record_form {
    RECORD_BLOCK,   /* followed by the data */
    RECORD_STRIDED, /* by a struct repeat and the data */
    RECORD_INDEXED, /* by a struct repeat, an int for each block, and the data */
};

/* Records follow each other without padding, so they are read and written with memcpy. */
struct record {
    int64_t offset; /* from the start of the window */
    uint32_t bytes; /* of one block */
    uint16_t code;  /* the kernel's */
    uint16_t form;
};

/* Block i lies stride * i, or stride * indices[i], bytes past the record's offset. */
struct repeat {
    int64_t stride, count;
};

/* The memory that records may change. */
struct window_memory {
    char *base;
    int64_t bytes;
};

/* Whether copies `first` to `last` of the bytes [low, high), each `stride` further on and all moved
   by `offset`, lie within the first `limit` bytes. Exact for any arguments. */
static inline bool copies_fit(int64_t offset, int64_t stride, int64_t first, int64_t last,
                              int64_t low, int64_t high, int64_t limit)
{
    int64_t a, b;
    if (__builtin_mul_overflow(first, stride, &a) || __builtin_mul_overflow(last, stride, &b) ||
        __builtin_add_overflow(a, offset, &a) || __builtin_add_overflow(b, offset, &b) ||
        __builtin_add_overflow(a < b ? a : b, low, &low) ||
        __builtin_add_overflow(a < b ? b : a, high, &high))
        return false;
    return low >= 0 && high <= limit;
}

/* Both are called under the lock, and give false at the first thing that is malformed. */
bool memory_apply_block(const struct window_memory *memory, int64_t offset, unsigned code,
                        const char *data, int64_t bytes);
bool memory_apply_records(const struct window_memory *memory, const char *records, int64_t bytes);

/* ---- What Accrue keeps for an attached MPI window ---- */

enum { FENCE_ROUNDS = 31 };

/* One rank's share of the window. */
struct window_share {
    int64_t bytes, unit;
};

struct window {
    /* Constant while attached. */
    MPI_Win win;
    struct channel *channel;
    int rank, size;
    struct window_memory memory;
    struct window_share *shares; /* one for each rank, or NULL if all are like `own` */
    struct window_share own;
    bool mpi_owns_memory;

    /* Under the lock. */
    femode_t mode;          /* for others' updates: that of this rank's latest synchronising call */
    struct link **links;    /* by rank; NULL until needed */
    struct link *last_link; /* all that exist, newest first */
    int64_t batch_room;     /* of each batch */
    int64_t batches_left;   /* of its budget */
    struct list waiting;    /* the links that have a batch, oldest first */
    struct pending_work expiry; /* sends the open batches */
    int senders;                /* threads that are busy sending */
    int64_t expired_at;         /* when `expiry` last ran beside them */
    int64_t counters[ACCRUE_WIN_COUNTERS];
    int64_t fences, fence_arrivals[FENCE_ROUNDS];
    struct service service;
    struct writer writer;
    struct list member;
    bool drops_updates; /* its memory may be gone */
    bool is_leaving;    /* Accrue itself is deleting the attribute */
};

static inline const struct window_share *window_share(const struct window *window, int rank)
{
    return window->shares ? &window->shares[rank] : &window->own;
}

/* By the host MPI. */
static inline bool window_is_carried(const struct window *window)
{
    return window->channel->directory->network == NETWORK_MPI;
}

/* Without the lock. A window that is not attached is an error. */
int window_find(MPI_Win win, struct window **window);

static inline int window_check_target(const struct window *window, int target)
{
    return rank_check(target, window->size, "target", -1, "window");
}

int window_check_counter(int counter);

/* engine_enter, for a call that attaches, completes or waits. */
static inline void window_enter(struct window *window)
{
    engine_enter();
    window->mode = float_mode_get();
}

/* Completes this rank's updates. Without the lock. */
int window_flush(struct window *window);

/* Collective: completes every rank's updates. Without the lock. */
int window_fence(struct window *window);

/* The service that takes a window's packets. */
void window_arrive(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes);

#endif
