/* Attached windows for the one-sided tests. */
#ifndef ACCRUE_TESTS_RMA_FIXTURE_H
#define ACCRUE_TESTS_RMA_FIXTURE_H

#include "harness/harness.h"

#include <accrue.h>

/* The last is from Accrue_Win_allocate, and so only for fixture_attach. */
enum flavor { CREATED, ALLOCATED, SHARED, FLAVORS, ACCRUES = FLAVORS };

/* A window over MPI_COMM_WORLD that starts as zeros and returns errors. */
struct fixture {
    MPI_Win win;
    enum flavor flavor;
    union {
        char *bytes;
        int64_t *values;
    };
};

/* All collective. The first two leave attaching and detaching to the caller. */
struct fixture fixture_create(enum flavor flavor, int64_t bytes, int unit);
void fixture_free(struct fixture *fixture);
struct fixture fixture_attach(enum flavor flavor, int64_t bytes, int unit);
void fixture_detach(struct fixture *fixture);

/* An attached window of `count` values on the user's memory. */
struct fixture fixture_of_values(int64_t count);

/* Whether the job allows it: a shared window needs one node. */
bool flavor_is_possible(enum flavor flavor);

/* Orders this thread with the helper in a way that a race detector, which cannot follow news
   through another process, can see. */
void helper_meet(void);

int rank_after(int rank);
int rank_before(int rank);

/* `count` values for free(), the first being `first` and each `step` more. */
int64_t *values_make(int64_t count, int64_t first, int64_t step);
bool values_expect(const int64_t *values, int64_t count, int64_t first, int64_t step);

/* Accrue_Accumulate of MPI_INT64_T, which is expected to succeed. */
void values_push(const int64_t *values, int64_t count, int target, MPI_Aint disp, MPI_Op op,
                 MPI_Win win);
void value_add(int64_t value, int target, MPI_Aint disp, MPI_Win win);

/* Raises a counter, with no data. */
void counter_raise(int target, int counter, MPI_Win win);

#endif
