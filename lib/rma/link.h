/* A link is a window's traffic with one other rank, and the packets that it is made of. All of it
 * is under the lock, and whatever waits lets other threads in. */
#ifndef ACCRUE_RMA_LINK_H
#define ACCRUE_RMA_LINK_H

#include "rma/update.h"
#include "rma/window.h"

/* A packet's payload is records, and `handle` the length of the reply that they ask for. Its flags
   are FLAG_BLOCK or not, and at most one of the others, which takes effect afterwards. */
enum {
    FLAG_BLOCK = 1,    /* the payload is bare data for the offset `value` and the kernel `spare` */
    FLAG_NOTIFY = 2,   /* raises the counter `tag` */
    FLAG_FLUSH = 4,    /* asks for an answer */
    FLAG_ANSWER = 6,   /* answers `value` flushes */
    FLAG_FENCE = 8,    /* the sender has reached round `tag` of a fence */
    FLAG_REFUSAL = 10, /* the sender found a packet malformed */
    FLAG_REPLY = 12,   /* the payload is the next bytes of the values that were fetched */
};

/* For a batch or a reply: enough to make a system call's cost small beside that of the copying. */
enum { BATCH_MAX = 256 * KIB };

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

    bool is_dirty;           /* updates have gone since the last flush or fetch */
    int64_t asked, answered; /* my flushes */

    struct list fetches; /* mine, oldest first */
    int64_t fetch_count;
    int64_t fetching, reply_max; /* the bytes that the batch fetches, and that one packet may */
    int64_t requested, received; /* and all so far */

    int64_t owed;        /* answers to its flushes */
    struct list replies; /* to its fetches, that found no room */
    bool is_refused;     /* it sent something malformed, which is the next answer */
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

/* Room for a reply, or NULL if there is no memory. It is filled and committed at once, as a refusal
 * unless it `is_sound`. */
struct reply;
char *link_claim_reply(struct link *link, int64_t bytes, struct reply **waiting);
void link_commit_reply(struct link *link, int64_t bytes, struct reply *waiting, bool is_sound);

/* Stores fetched values in their results. False if they are more than was asked for. */
bool link_take_reply(struct link *link, const char *values, int64_t bytes);

/* Returns once the update's origin has been read. It is passed by value so that the short way
   below can keep it in registers. */
int link_send(struct link *link, struct update update);

/* The same, at once for the commonest update: a short block with room in an open batch. */
static inline int link_put(struct link *link, struct update *update)
{
    const int64_t bytes = update->bytes;
    if (unlikely(update->shape || update->result || update->counter != NO_COUNTER ||
                 bytes > link->short_max ||
                 link->fill + (int64_t)sizeof(struct record) + bytes > link->room))
        return link_send(link, *update);
    link->fill += update_encode_block(update, link->batch + link->fill, update->offset, bytes);
    return MPI_SUCCESS;
}

#endif
