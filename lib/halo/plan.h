/* A plan is a halo's index lists, and schedules that say what an exchange does with them. The
 * constructors differ only in how they fill one in. */
#ifndef ACCRUE_HALO_PLAN_H
#define ACCRUE_HALO_PLAN_H

#include "data/index_list.h"
#include "util/base.h"

#include <stdbool.h>

enum action {
    ACTION_REDUCE, /* entry = incoming op entry */
    ACTION_MIRROR, /* entry = entry op incoming */
    ACTION_STORE,
    ACTIONS
};

/* One list's entries, as a piece of a message. */
struct stretch {
    int list;
    enum action action; /* if it is received into */
};

/* Consecutive stretches of a schedule. */
struct slice {
    int first, count;
};

struct message {
    int rank;
    struct slice from;
};

enum { STEP_LOCAL = -1, FOLLOWS_NOTHING = -1 };

/* A step changes the array: it receives a message, or moves entries within this rank. */
struct step {
    int rank;          /* the sender, or STEP_LOCAL */
    struct slice from; /* what a local step reads */
    struct slice into;
    bool ordered; /* waits for all earlier steps */

    /* A local step that reads the array as the earlier steps left it, and need wait for nothing
       else. Any other step takes values on entry, and must not disturb those still to be sent. */
    bool late;

    /* A message that begins with the same list as this step, whose entries are distinct and in no
       other message or earlier step. Each can then change as soon as it has been sent. */
    int follows;
};

/* A range of indices; empty if min > max. */
struct bounds {
    int64_t min, max;
};

struct schedule {
    struct message *sends;
    struct step *steps;
    struct stretch *stretches;
    int nsends, nsteps, nstretches;
    int copy_steps;     /* the first steps, which an exchange in place leaves out */
    bool reads_written; /* some index may be both read and written */
    struct bounds read, written;
    int runs_to_census; /* see survey.h */
};

enum { GRID_AXES_MAX = 8 };

/* An axis of a grid whose two faces are folded before anything is sent; see wraps.h. */
struct wrap {
    int64_t distance; /* in entries, from the lower face to the upper */
    int64_t repeat;   /* and to the next stretch of the lower face */
    struct index_list face, shared_face;
};

struct wraps {
    int count;
    struct wrap axes[GRID_AXES_MAX];
    struct index_list shared; /* the entries that the schedules read */
};

enum plan_kind { PLAN_LISTS, PLAN_GHOSTS, PLAN_FOLD };

/* Lists and ghosts go forward or in reverse. A fold has a shorter way for ops whose kernel has a
 * mirror. */
enum { SCHEDULE_FORWARD = 0, SCHEDULE_REVERSE = 1 };
enum { SCHEDULE_MIRRORED = 0, SCHEDULE_ANY_OP = 1, SCHEDULES };

/* All zeros is empty. */
struct plan {
    enum plan_kind kind;
    int nlists;
    struct index_list *lists;
    struct schedule schedules[SCHEDULES];
    struct wraps *wraps; /* or NULL */

    /* Lists and ghosts only. The first `nsend_lists` lists are sent, and the rest received. */
    int nsend_lists;
    int *ranks;
    struct index_list *spare_lists; /* where new lists are built, so that a failure changes none */
};

/* Makes room for empty lists, and for this much in each schedule. */
int plan_init(struct plan *plan, enum plan_kind kind, int64_t nlists, int64_t nsteps,
              int64_t nstretches);
void plan_free(struct plan *plan);

/* The indices first .. first + count - 1, in no memory. */
struct index_list plan_range(int64_t first, int64_t count);

/* Adds a stretch to `slice`, which is empty or ends at the schedule's last stretch. */
void schedule_extend(struct schedule *schedule, struct slice *slice, int list, enum action action);

static inline bool bounds_are_empty(struct bounds bounds)
{
    return bounds.min > bounds.max;
}

static inline struct bounds bounds_join(struct bounds a, struct bounds b)
{
    return (struct bounds){min64(a.min, b.min), max64(a.max, b.max)};
}

static inline bool bounds_overlap(struct bounds a, struct bounds b)
{
    return !bounds_are_empty(a) && !bounds_are_empty(b) && a.min <= b.max && b.min <= a.max;
}

#endif
