/* A plan is a halo's index lists, and schedules that say what an exchange does with them. The
 * constructors differ only in how they fill one in. */
#ifndef ACCRUE_HALO_PLAN_H
#define ACCRUE_HALO_PLAN_H

#include "data/index_list.h"
#include "data/kernel.h"
#include "engine/comm.h"
#include "halo/sparse_exchange.h"
#include "util/base.h"

#include <stdatomic.h>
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
    bool reads_written; /* some index may be both read and written */
    struct bounds read, written;
    int runs_to_exact_overlap; /* see schedule_count_run */
};

enum { GRID_AXES_MAX = 8 };

/* An axis of a grid whose two faces are folded before anything is sent. */
struct periodic_axis {
    int64_t distance; /* in entries, from the lower face to the upper */
    int64_t repeat;   /* and to the next stretch of the lower face */
    struct index_list face, shared_face;
};

struct periodic_axes {
    int count;
    struct periodic_axis axes[GRID_AXES_MAX];
    struct index_list shared; /* the entries that the schedules read */
};

/* Ghosts that are known to be no owner's entry have a kind of their own. */
enum plan_kind { PLAN_LISTS, PLAN_GHOSTS, PLAN_OWNED, PLAN_FOLD };

/* A fold's first lists. If some point on the boundary has several copies here, each boundary point
   gets a slot in a scratch array for this rank's subtotal, and the schedules work on those. */
enum {
    FOLD_ENTRIES,     /* every copy of any point */
    FOLD_SLOTS,       /* all of them, or none */
    FOLD_FIRSTS,      /* each slot's first copy */
    FOLD_LATERS,      /* the other copies */
    FOLD_LATER_SLOTS, /* and their slots */
    FOLD_LOCAL_LISTS
};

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
    atomic_bool has_new_lists; /* which the schedules have yet to be brought up to date with */

    /* Folds only. */
    struct periodic_axes *periodic; /* or NULL */
    struct groups *inner; /* the points that have several copies here and none elsewhere */
    int ninner, *inner_indices;

    /* Lists and ghosts only. The first `nsend_lists` lists are sent, and the rest received. */
    int nsend_lists;
    int *ranks;
    struct index_list *spare_lists; /* where new lists are built, so that a failure changes none */
};

/* Makes room for empty lists, and for this much in each schedule. */
int plan_init(struct plan *plan, enum plan_kind kind, int64_t nlists, int64_t nsteps,
              int64_t nstretches);
void plan_free(struct plan *plan);

/* Marks the entries below `count` that some message reads or changes. */
void plan_mark_boundary(const struct plan *plan, int count, int marks[]);

static inline bool plan_has_slots(const struct plan *plan)
{
    return plan->kind == PLAN_FOLD && plan->lists[FOLD_SLOTS].count > 0;
}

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

/* ---- Working out from a plan's lists how much of an exchange has to wait ---- */

/* Brings the schedules up to date with the lists, going by their bounds. */
void plan_bound_overlap(struct plan *plan);

/* Only ever lets more go ahead, and what it says holds for exchanges in flight too. */
void schedule_find_exact_overlap(struct schedule *schedule, const struct index_list lists[]);

/* Before each blocking exchange in place. Under the lock. */
static inline void schedule_count_run(struct schedule *schedule, const struct index_list lists[])
{
    if (unlikely(schedule->runs_to_exact_overlap > 0) && --schedule->runs_to_exact_overlap == 0)
        schedule_find_exact_overlap(schedule, lists);
}

/* The ways to fill in a plan.
 *
 * Each is collective, runs without the lock, and takes the caller's error so far. The error that it
 * returns may be this rank's alone, and the plan is to be freed in any case. */

/* The arguments that describe the lists of one direction. */
struct side {
    int count;
    const int *ranks, *offsets, *indices;
};

enum { SIDE_SEND, SIDE_RECEIVE, SIDES };

int plan_from_lists(struct plan *plan, const struct team *team, int code,
                    const struct side sides[SIDES]);

/* Local. Uses only the offsets and indices of `sides`. A failure leaves the old lists. */
int plan_set_lists(struct plan *plan, const struct side sides[SIDES]);

/* Local. List `k` of a side becomes first + indices[i], or first + i. A failure leaves the old. */
int plan_set_list(struct plan *plan, int side, int k, int count, int first, const int indices[]);

struct ghosts {
    int count;
    const int *entries, *owner_ranks, *owner_indices;
    bool own_nothing; /* none is the owner of another */
};

int plan_from_ghosts(struct plan *plan, const struct team *team, int code, struct ghosts ghosts);

/* Local, for a plan whose lists are known: room for them, and once `ranks` and `lists` are filled
   in, sends first, its schedules. In one of ghosts, a rank's consecutive lists share a message. */
int directed_init(struct plan *plan, enum plan_kind kind, int64_t nsends, int64_t nreceives);
void directed_schedule(struct plan *plan, int self);

/* It changes `owned` only if it succeeds on every rank. */
int plan_from_owned_ids(struct plan *plan, const struct team *team, int code, int nentries,
                        const int64_t ids[], int owned[]);

int plan_from_ids(struct plan *plan, const struct team *team, int code, int nentries,
                  const int64_t ids[]);

struct grid {
    int ndims;
    const int *start, *sizes, *periods;
    int order;
    bool has_owners;
    const int *owned_start, *owned_sizes;
};

int plan_from_grid(struct plan *plan, const struct team *team, int code, struct grid grid);

/* ---- Plans that leave every copy of a point with the same total ---- */

/* Names a point by a copy on the lowest rank that has one. Every rank that has the point arrives at
   the same name, and sorting by it walks the first rank's array in order. */
static inline int64_t fold_point_name(const struct tuple *first_copy)
{
    return (int64_t)first_copy->rank << 32 |
           (uint32_t)(first_copy->value < 0 ? INT32_MIN + ~first_copy->value : first_copy->value);
}

/* This rank's points that have two copies or more. */
struct points {
    /* Those with several here. Group g is indices[starts[g] .. starts[g + 1]), in rising order. */
    int ngroups, *starts, *indices;

    /* A tuple for each other rank that has one: the point's name, that rank, and the index of its
       copy here or the complement of its group. Those of one point come in order of rank. */
    struct tuples sharers;
};

/* Makes room for groups of this many copies in all. */
int points_reserve(struct points *points, int64_t copies);
void points_free(struct points *points);

/* Local. `entries` lists all that are a copy of a point, shared or not. It sorts the sharers, and
   takes over `entries`. */
int plan_from_points(struct plan *plan, int self, struct points *points, struct index_list entries);

#endif
