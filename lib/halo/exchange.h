/* An exchange is one run of a schedule over the user's arrays. One kind serves every halo. */
#ifndef ACCRUE_HALO_EXCHANGE_H
#define ACCRUE_HALO_EXCHANGE_H

#include "engine/progress.h"
#include "engine/transfer.h"
#include "halo/halo.h"

#include <stdatomic.h>

/* A call's arguments, checked. Field f is read from from[f] and reduced into into[f]. */
struct operands {
    int schedule; /* which of the plan's */
    int nfields;
    void *const *from, *const *into;
    const struct layout *layout;
    struct reducer reducers[ACTIONS]; /* past the first, only those that the schedule may use */
};

/* A step under way. A local one uses the receive's sink and results, but never starts it. */
struct intake {
    struct receive receive;
    struct source source; /* of a local step */
    bool kept;            /* the source was copied aside */
};

/* Idle exchanges stay with their halo and are used again. */
struct exchange {
    struct Accrue_Request_s request;
    struct exchange *next;
    Accrue_Halo halo;
    atomic_bool in_flight; /* set under the lock; cleared without it */

    const struct schedule *schedule;
    struct operands operands; /* `from` and `into` are stale once it has started */
    int error;                /* a snapshot could not be made */

    bool committed; /* the arrays may change */
    bool tangled;   /* a step could change what has yet to be sent */
    bool released;  /* every step that waits only for the sends has been let go */
    int unread;     /* the first send that has not been read to its end */
    int first_step;
    int turn;           /* the first step that is not done */
    struct chore retry; /* for a local step that must wait for a user's call */

    struct send *sends;
    struct intake *intakes;
    struct view *views; /* these two have one for each field of each stretch */
    struct sink_part *parts;
    int field_capacity;
};

static inline struct view *exchange_views(const struct exchange *exchange, struct slice slice)
{
    return &exchange->views[(int64_t)slice.first * exchange->operands.nfields];
}

static inline struct sink_part *exchange_parts(const struct exchange *exchange, struct slice slice)
{
    return &exchange->parts[(int64_t)slice.first * exchange->operands.nfields];
}

/* Both are called without the lock, take over the operands' references, and raise their errors. */
int exchange_run(Accrue_Halo halo, struct operands *operands, const char *call);
int exchange_start(Accrue_Halo halo, struct operands *operands, const char *call,
                   Accrue_Request *request);

#endif
