/* The plainest halo: each rank's ghosts belong to the next rank. */
#ifndef ACCRUE_TESTS_HALO_RING_H
#define ACCRUE_TESTS_HALO_RING_H

#include "harness/harness.h"

#include <accrue.h>

/* An array has `count` owned entries, then as many ghosts. */
struct ring {
    int count, next, previous;
    int *indices; /* 0 .. 2 count - 1 */
    double *values;
    Accrue_Halo halo;
};

/* Collective. Owned entries start as 1 and ghost i as 10 (rank + 1) + i. */
struct ring ring_create(int count, MPI_Comm comm);
void ring_refill(struct ring *ring);

/* The owned entries have had the previous rank's first ghosts added `times`, plus `extra`. */
void ring_expect(const struct ring *ring, int times, double extra);

int ring_sum(struct ring *ring);
int ring_start(struct ring *ring, Accrue_Request *request);
void ring_free(struct ring *ring);

#endif
