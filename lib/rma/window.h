/* What Accrue keeps for an attached MPI window. */
#ifndef ACCRUE_RMA_WINDOW_H
#define ACCRUE_RMA_WINDOW_H

#include "engine/channel.h"
#include "engine/progress.h"
#include "engine/watch.h"
#include "rma/record.h"
#include "util/float_mode.h"

#include <accrue.h>

enum { FENCE_ROUNDS = 31 };

/* One rank's share of the window. */
struct segment {
    int64_t bytes, unit;
};

struct window {
    /* Constant while attached. */
    MPI_Win win;
    struct channel *channel;
    int rank, size;
    struct region region;
    struct segment *segments; /* one for each rank, or NULL if all are like `own` */
    struct segment own;
    bool mpi_owns_memory;

    /* Under the lock. */
    femode_t mode;          /* for others' updates: that of this rank's latest call */
    struct link **links;    /* by rank; NULL until needed */
    struct link *last_link; /* all that exist, newest first */
    int64_t batch_room;     /* of each batch */
    int64_t batches_left;   /* of its budget */
    struct list waiting;    /* the links that have a batch, oldest first */
    struct chore expiry;    /* sends the open batches */
    int senders;            /* threads that are busy sending */
    int64_t expired_at;     /* when `expiry` last ran beside them */
    int64_t counters[ACCRUE_WIN_COUNTERS];
    int64_t fences, fence_arrivals[FENCE_ROUNDS];
    struct service service;
    struct writer writer;
    struct list member;
    bool drops_updates; /* its memory may be gone */
    bool is_leaving;    /* Accrue itself is deleting the attribute */
};

static inline const struct segment *window_segment(const struct window *window, int rank)
{
    return window->segments ? &window->segments[rank] : &window->own;
}

/* Collective, without the lock: serves a window whose constant members are set. If it fails, the
   caller frees the window, which releases the channel. */
int window_start(struct window *window);
void window_free(struct window *window);

/* For a window that is not attached, the first gives NULL and the second an error. Without the
   lock. */
int window_look_up(MPI_Win win, struct window **window);
int window_find(MPI_Win win, struct window **window);

static inline int window_check_target(const struct window *window, int target)
{
    return rank_check(target, window->size, "target", -1, "window");
}

int window_check_counter(int counter);

/* engine_enter, for a user's call on the window. */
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
