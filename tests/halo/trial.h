/* A trial is one real exchange of random values, held against the model. */
#ifndef ACCRUE_TESTS_HALO_TRIAL_H
#define ACCRUE_TESTS_HALO_TRIAL_H

#include "halo/model.h"

/* MIXED is for the general call. */
enum placement { IN_PLACE, SAME_POINTER, TWO_ARRAYS, ASKEW, FIELDS, MEMBERS, MIXED };

struct trial {
    const struct problem *problem;
    struct usage usage;
    enum placement placement;
    uint64_t *pool, *before, *expected;
    MPI_Op skew;
    Accrue_Request request;
};

/* `rng` must be in the same state on all ranks. */
struct trial trial_random(const struct problem *problem, struct rng *rng);

/* In place, with entries of `width` values. */
struct trial trial_plain(const struct problem *problem, struct rng *rng, enum fold fold, int width);

void trial_start(struct trial *trial, Accrue_Halo halo, bool blocking);

/* Completes it if need be, compares every byte of the pool, and frees it. */
void trial_finish(struct trial *trial);

#endif
