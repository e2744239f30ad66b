/* An intake is the receiving end of a host-route message: it reduces the pieces that a hook brings,
 * and in the end whatever landed in the staging area instead. Called without the lock. */
#ifndef ACCRUE_P2P_INTAKE_H
#define ACCRUE_P2P_INTAKE_H

#include "data/sink.h"
#include "host/host.h"
#include "host/receive_hook.h"
#include "p2p/outbox.h"
#include "util/stats.h"

struct byte_range {
    int64_t start, end;
};

struct intake {
    struct sink sink;
    struct receive_hook hook;
    bool streams;                /* pieces are reduced, and not just put in the area */
    enum statistic outcome;      /* for what is not */
    const struct offer *follows; /* in place: the send of the same bytes, which sets the limit */

    _Atomic int64_t hooked; /* the bytes that hooks have brought */
    atomic_bool was_read;   /* some of them from another process */
    bool is_deserted;       /* its sender did not keep up, and is not waited for again yet */
    bool is_stuck;          /* and neither is the receiver of what it follows */
    int64_t pushed;
    struct byte_range *taken; /* what the sink has been given, in order */
    int64_t taken_count, taken_room;
    struct byte_range first_taken;
};

/* Its message may come as a stream of pieces. */
static inline bool intake_is_long(const struct intake *intake)
{
    return intake->streams && intake->sink.capacity >= host.read_min;
}

/* For one whose `sink`, `streams`, `outcome` and `follows` are set, before its receive is posted.
 */
void intake_open(struct intake *intake, char *area);

/* Once the receive and any send that it follows are complete. A negative length is that of a
   receive that failed. If `is_alone`, no other thread can be changing a user's array. */
int intake_close(struct intake *intake, int64_t bytes, bool is_alone);

/* This thread is inside an Accrue call, in an MPI that takes no locks, so a hook may run user ops.
 */
extern _Thread_local bool intake_may_call_mpi;

#endif
