/* What Accrue keeps for an attached MPI window. */
#ifndef ACCRUE_RMA_WINDOW_H
#define ACCRUE_RMA_WINDOW_H

#include "engine/channel.h"
#include "engine/progress.h"
#include "engine/watch.h"
#include "host/shared_memory.h"
#include "rma/memory.h"
#include "util/float_mode.h"

#include <accrue.h>
#include <stdbool.h>
#include <stdint.h>

/* The words of a control block. Other ranks only add to them. */
enum {
    WORD_COUNTERS = 0,
    WORD_TICKETS = ACCRUE_WIN_COUNTERS, /* these four are for MPI's epochs: see epochs.c */
    WORD_RELEASES,
    WORD_COMPLETIONS,
    WORD_POSTS /* and on, with a bit for each rank */
};

/* What a rank keeps beside its memory. If that has stripes, their locks follow. */
struct control {
    /* For others' updates: that of this rank's latest synchronising call. */
    _Alignas(CACHE_LINE) _Atomic uint64_t mode;
    _Alignas(CACHE_LINE) _Atomic uint64_t words[];
};

_Static_assert(sizeof(femode_t) <= sizeof(uint64_t), "a mode fits a word");

static inline femode_t control_mode(const struct control *control)
{
    const uint64_t word = atomic_load_explicit(&control->mode, memory_order_relaxed);
    femode_t mode;
    memcpy(&mode, &word, sizeof mode);
    return mode;
}

/* A rank's memory and control block, as mapped here. */
struct part {
    struct window_memory memory;
    struct control *control;
    int word_count;
};

/* Under the lock. False at the first thing that is malformed. */
bool part_apply_packet(const struct part *part, const struct header *header, const char *payload,
                       int64_t bytes, char *reply);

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
    struct part part;            /* this rank's */
    struct window_share *shares; /* one for each rank, or NULL if all are like `own` */
    struct window_share own;
    int flavor; /* as MPI knows it */

    /* The ranks that this one updates directly: those of its node, or none. */
    const struct part **near; /* by rank; NULL for the others */
    struct part *near_parts;
    int near_count;
    struct shared_memory controls;

    struct epochs *epochs;       /* if MPI's own calls on it come here too */
    _Atomic int64_t fetch_count; /* of all links; changed under the lock */
    atomic_uint polls;

    /* Under the lock. */
    struct link **links;        /* by rank; NULL until needed */
    struct link *last_link;     /* all that exist, newest first */
    int64_t batch_room;         /* of each batch */
    int64_t batches_left;       /* of its budget */
    struct list waiting;        /* the links that have a batch, oldest first */
    struct pending_work expiry; /* sends the open batches */
    int senders;                /* threads that are busy sending */
    int64_t expired_at;         /* when `expiry` last ran beside them */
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

/* The service that takes a window's packets, under the lock. */
void window_arrive(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes);

/* ---- Finding and attaching. From here on, nothing is called under the lock ---- */

/* For the first, a window that is not attached is an error. The second gives NULL. */
int window_find(MPI_Win win, struct window **window);
struct window *window_if_attached(MPI_Win win);

/* Makes a key for attributes, unless it has been made. */
int window_key_create(_Atomic int *key, MPI_Win_delete_attr_function *on_delete,
                      void (*at_end)(void));

/* Collective, and every rank gets the same error, which is not raised. */
int window_attach(MPI_Win win, MPI_Comm comm, struct window **attached);
int window_detach(struct window *window);

static inline int window_check_target(const struct window *window, int target)
{
    return rank_check(target, window->size, "target", -1, "window");
}

int window_check_counter(int counter);

/* For a call that attaches, completes or waits. */
static inline void window_note_mode(struct window *window)
{
    const femode_t mode = float_mode_get();
    uint64_t word = 0;
    memcpy(&word, &mode, sizeof mode);
    if (unlikely(word != atomic_load_explicit(&window->part.control->mode, memory_order_relaxed)))
        window->part.control->mode = word;
}

/* ---- Memory that the ranks of a node share ---- */

/* Accrue_Win_allocate, without raising its error. */
int window_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                    MPI_Win *win, struct window **window);

/* For a window that goes on without Accrue, and so may be freed with no fence. */
void window_note_detached(MPI_Win win);

/* Collective. Gives the window its control block, and the parts that it can update directly. The
   error may be this rank's alone. */
int window_map_parts(struct window *window);
void window_unmap_parts(struct window *window);

/* ---- Completing ---- */

enum { ALL_TARGETS = INT32_MIN };

/* Completes this rank's updates to a rank or to all, or with the second only its fetches. */
int window_flush(struct window *window, int target);
int window_flush_fetches(struct window *window, int target);

/* Collective: completes every rank's updates. */
int window_fence(struct window *window);

/* One step of a wait for other ranks. It fails if one of them has. */
int window_pause(struct window *window, struct wait *wait);

/* For a call that need not wait, but that a program may repeat until another rank has acted. */
void window_poll(struct window *window);

/* Adds to a word of a rank's control block, after this rank's earlier updates there. `old` may be
   NULL, and is valid after a flush. Unless `waits`, it sets off at once. */
int window_add_word(struct window *window, int target, int word, uint64_t addend, uint64_t *old,
                    bool waits);

#endif
