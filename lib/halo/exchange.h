/* An exchange is one run of a schedule over the user's arrays. One kind serves every halo. */
#ifndef ACCRUE_HALO_EXCHANGE_H
#define ACCRUE_HALO_EXCHANGE_H

#include "data/reduce.h"
#include "engine/channel.h"
#include "engine/progress.h"
#include "engine/transfer.h"
#include "engine/watch.h"
#include "halo/plan.h"
#include "halo/sparse_exchange.h"
#include "util/error.h"

#include <accrue.h>
#include <stdatomic.h>

/* ---- A halo is a plan and a channel ---- */

struct Accrue_Halo_s {
    struct channel *channel;
    struct plan plan;
    atomic_int in_flight; /* exchanges */
};

/* Raises `code` on the halo's communicator, or on MPI_COMM_WORLD if there is no halo. */
int halo_raise(Accrue_Halo halo, const char *call, int code);

static inline int halo_check(Accrue_Halo halo)
{
    return halo ? MPI_SUCCESS : error_set(MPI_ERR_ARG, "halo is ACCRUE_HALO_NULL");
}

/* ---- An exchange's arguments, and how its lists pick entries from them ---- */

/* Field f is read from from[f] and reduced into into[f]. */
struct operands {
    int schedule; /* which of the plan's */
    int nfields;
    void *const *from, *const *into;
    const struct layout *layout;
    struct reducer reducers[ACTIONS]; /* past the first, only those that the schedule may use */
};

static inline struct view view_of_list(void *array, const struct layout *layout,
                                       const struct index_list *list)
{
    if (list->count == 0 || index_list_is_range(list)) {
        const int64_t first = list->count > 0 ? list->min : 0;
        return (struct view){address_add(array, first * layout->extent), layout, list->count, NULL};
    }
    return (struct view){array, layout, list->count, list};
}

/* The addresses that the entries within `indices` lie between. */
static inline struct bounds array_bounds(const void *array, const struct layout *layout,
                                         struct bounds indices)
{
    const int64_t base = (int64_t)(intptr_t)array;
    const int64_t first = indices.min * layout->extent, last = indices.max * layout->extent;
    return (struct bounds){base + min64(first, last) + layout->true_lb,
                           base + max64(first, last) + layout->true_ub - 1};
}

/* The periodic axes that every block of a grid spans whole.
 *
 * Each rank folds its own opposite faces along them first, and the exchange then treats them as not
 * periodic. Faces stay whole boxes that way, with no edges to treat apart. */

/* Adds an axis of an array of `volume` entries, with period < size <= 2 period. Faster axes come
   first. */
int periodic_add(struct periodic_axes *periodic, int64_t volume, int64_t stride, int size,
                 int period);

/* `shared` has the index of each entry that the exchange reads as its key, in order. Call it after
   the last periodic_add. */
int periodic_set_shared(struct periodic_axes *periodic, const struct tuples *shared);

/* Folds the faces of the arrays that are written. This and the next run under the lock, in a
   user's call. */
int periodic_fold(const struct periodic_axes *periodic, const struct operands *operands);

/* Where the arrays may not change yet, what is sent is folded in a shadow of them. It is indexed
   as they are, but only its shared entries are ever touched. */
struct shadow {
    void **fields;
    void **into; /* a copy of the operands', which outlasts the call */
};

bool shadow_reserve(struct shadow *shadow, const struct periodic_axes *periodic,
                    const struct operands *operands);
int shadow_fill(const struct shadow *shadow, const struct periodic_axes *periodic,
                const struct operands *operands);

/* An exchange is one run of a schedule over the user's arrays. One kind serves every halo. */

/* A step under way. */
struct inflow {
    struct receive receive;
    struct source source; /* of a local step */
};

/* Its four arrays follow it in one block from the pool. */
struct exchange {
    struct Accrue_Request_s request;
    Accrue_Halo halo;

    const struct schedule *schedule;
    struct operands *operands; /* the blocking call's, or `kept`; `from` and `into` may be stale */
    struct operands kept;
    int error; /* of a snapshot or a periodic fold */

    bool running;      /* it is committed, and some step is not done */
    bool periodic_due; /* they are folded when it is committed */
    bool overlapping;  /* a step could change what has yet to be sent */
    bool released;     /* every step that waits only for the sends has been let go */
    int unread;        /* the first send that has not been read to its end */
    int first_step;
    int turn;                  /* the first step that is not done */
    struct pending_work retry; /* for a local step that must wait for a user's call */

    struct send *sends;
    struct inflow *inflows;
    struct view *views; /* these two have one for each field of each stretch */
    struct sink_part *parts;
    femode_t mode; /* for the periodic axes, if they are due */
    struct shadow shadow;
    struct writer writer; /* for ACCRUE_CHECK, from when it may change the arrays */
    bool is_writing;
};

static inline struct view *exchange_views(const struct exchange *exchange, struct slice slice)
{
    return &exchange->views[(int64_t)slice.first * exchange->operands->nfields];
}

static inline struct sink_part *exchange_parts(const struct exchange *exchange, struct slice slice)
{
    return &exchange->parts[(int64_t)slice.first * exchange->operands->nfields];
}

/* Messages pair by their order alone. The tag keeps an update from ever being summed. */
static inline int exchange_tag(const struct exchange *exchange)
{
    return exchange->halo->plan.kind == PLAN_FOLD ? 0 : exchange->operands->schedule;
}

/* Both are called without the lock, take over the operands' references, and raise their errors. */
int exchange_run(Accrue_Halo halo, struct operands *operands, const char *call);
int exchange_start(Accrue_Halo halo, struct operands *operands, const char *call,
                   Accrue_Request *request);

#endif
