/* A serial model of halos. Every rank builds the whole problem, and works out every rank's result
 * with plain loops. */
#ifndef ACCRUE_TESTS_HALO_MODEL_H
#define ACCRUE_TESTS_HALO_MODEL_H

#include "harness/harness.h"

#include <accrue.h>

enum { MODEL_RANKS = 32, MODEL_LISTS = 96, MODEL_AXES = 4, MODEL_FIELDS = 3 };

/* Those before BY_IDS have a direction. */
enum constructor {
    BY_LISTS,
    BY_GHOSTS,
    BY_OWNED_IDS,
    BY_OWNED_GRID,
    BY_IDS,
    BY_GRID,
    CONSTRUCTORS
};
enum { SENDS, RECEIVES };

struct lists {
    int count;
    int ranks[MODEL_LISTS], offsets[MODEL_LISTS + 1];
    int *indices;
};

/* What one rank passes to the constructor. A grid also has ids, and owners also have ghosts. */
struct share {
    int nentries;
    struct lists lists[2];
    int nghosts;
    int *ghosts, *owner_ranks, *owner_indices;
    int64_t *ids;
    int start[MODEL_AXES], sizes[MODEL_AXES], order;
    int *claims, *owned; /* on entry, and on return */
    int owned_start[MODEL_AXES], owned_sizes[MODEL_AXES];
};

struct problem {
    enum constructor constructor;
    int ndims, periods[MODEL_AXES];
    bool wraps[MODEL_AXES]; /* the axes that each rank folds first; ids do not wrap along them */
    struct share shares[MODEL_RANKS];
};

/* A problem for all ranks of the job, with up to about `scale` entries on each. */
struct problem *problem_random(struct rng *rng, enum constructor constructor, int scale);
void problem_free(struct problem *problem);

/* New lists between the same neighbours. */
void problem_relist(struct problem *problem, struct rng *rng);

/* Fills in the entries and ids of a grid whose blocks are set. */
void problem_number_grid(struct problem *problem);

/* The list at the other end of list `k` of `rank`. */
int problem_partner(const struct problem *problem, int rank, int side, int k);

Accrue_Halo problem_create_halo(const struct problem *problem);

/* All at once, or one by one. */
void problem_set_lists(const struct problem *problem, Accrue_Halo halo, struct rng *rng);

/* Every value takes eight bytes. Sums of doubles and FOLD_SKEW both show a wrong order. */
enum fold { FOLD_SUM, FOLD_MAX, FOLD_SKEW, FOLD_REPLACE, FOLDS };

struct field_usage {
    enum fold fold;
    int width, stride; /* an entry's values, and the distance between entries */
    int64_t from, into;
    bool shifted;
};

/* One exchange. A rank has one pool of values, in which its arrays lie. */
struct usage {
    bool update;
    int nfields;
    struct field_usage fields[MODEL_FIELDS];
    int64_t pool_size;
};

/* What `rank` adds to value `v` of each entry of its list `k`. */
uint64_t model_shift(const struct field_usage *field, int rank, int k, int v);

/* For free(): whether each entry of this rank goes to or comes from another. */
int *model_boundary(const struct problem *problem);

/* The entries that this rank's array needs on that side. */
int64_t model_extent(const struct problem *problem, int side);

/* Settles `owned` from `claims`, and makes ghosts of the entries that are not owned. */
void model_find_owners(struct problem *problem);

/* Gives what `rank`'s pool should hold afterwards, for free(). Spoils `pools`. */
uint64_t *model_exchange(const struct problem *problem, const struct usage *usage,
                         uint64_t *const pools[], int rank);

/* incoming op held */
uint64_t model_combine(enum fold fold, uint64_t incoming, uint64_t held);

#endif
