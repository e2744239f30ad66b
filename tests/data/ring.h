/* Every rank sends to the next. All draw the same data, so each knows what it is sent. */
#ifndef ACCRUE_TESTS_DATA_RING_H
#define ACCRUE_TESTS_DATA_RING_H

#include "harness/harness.h"

#include <accrue.h>

static inline int ring_next(void)
{
    return (harness.rank + 1) % harness.size;
}

static inline int ring_previous(void)
{
    return (harness.rank + harness.size - 1) % harness.size;
}

static inline int ring_exchange(const void *out, MPI_Count out_count, MPI_Datatype out_type,
                                void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op)
{
    return MPIX_Sendrecv_accumulate(out, out_count, out_type, ring_next(), 0, buf, count, type, op,
                                    ring_previous(), 0, harness_comm(), MPI_STATUS_IGNORE);
}

#endif
