/* An exchange is one run of a schedule over the user's arrays. One kind serves every halo. */
#ifndef ACCRUE_HALO_EXCHANGE_H
#define ACCRUE_HALO_EXCHANGE_H

#include "engine/transfer.h"
#include "engine/watch.h"
#include "halo/local.h"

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

/* ---- Exchanges ---- */

/* A step under way. */
struct inflow {
    struct receive receive;
    struct source source; /* of a local step */
};

/* Its arrays follow it in one block from the pool. */
struct exchange {
    struct Accrue_Request_s request;
    Accrue_Halo halo;
    int which; /* of the plan's schedules */
    int nfields;
    const struct schedule *schedule;
    int error; /* of a snapshot, or of work inside the rank */

    bool running;     /* it is committed, and some step is not done */
    bool inside_due;  /* a fold's work inside the rank is still to do */
    bool overlapping; /* a step could change what has yet to be sent */
    bool released;    /* every step that waits only for the sends has been let go */
    bool is_writing;
    int unread;                /* the first send that has not been read to its end */
    int turn;                  /* the first step that is not done */
    struct pending_work retry; /* for a local step that must wait for a user's call */

    struct send *sends;
    struct inflow *inflows;
    struct view *views; /* these three have one for each field of each stretch */
    struct sink_part *parts;
    struct shift *shifts;
    char *shadows;
    struct view copied; /* a fold with two arrays begins by copying this from one to the other */
    struct source copy;
    femode_t mode;        /* for work that a later call does */
    struct writer writer; /* for ACCRUE_CHECK, from when it may change the arrays */
    struct field fields[];
};

/* All are called without the lock. The first gives room for `nfields`, or NULL. The caller then
   fills them in, counting each in `nfields`, and sets `which`. */
struct exchange *exchange_create(Accrue_Halo halo, int nfields);
void exchange_free(struct exchange *exchange);

/* Runs it, or if there is a `request`, starts it. It is freed in the end, and raises its errors. */
int exchange_launch(struct exchange *exchange, const char *call, Accrue_Request *request);

#endif
