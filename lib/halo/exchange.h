/* An exchange is one run of a schedule over the user's arrays. One kind serves every halo. */
#ifndef ACCRUE_HALO_EXCHANGE_H
#define ACCRUE_HALO_EXCHANGE_H

#include "engine/progress.h"
#include "engine/transfer.h"
#include "engine/watch.h"
#include "halo/halo.h"
#include "halo/wraps.h"

#include <stdatomic.h>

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
    int error; /* of a snapshot or a wrap */

    bool running;   /* it is committed, and some step is not done */
    bool wraps_due; /* they are folded when it is committed */
    bool tangled;   /* a step could change what has yet to be sent */
    bool released;  /* every step that waits only for the sends has been let go */
    int unread;     /* the first send that has not been read to its end */
    int first_step;
    int turn;           /* the first step that is not done */
    struct chore retry; /* for a local step that must wait for a user's call */

    struct send *sends;
    struct inflow *inflows;
    struct view *views; /* these two have one for each field of each stretch */
    struct sink_part *parts;
    femode_t mode; /* for the wraps, if they are due */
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
