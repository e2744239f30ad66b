/* Making, running and checking a ring. */
#include "halo/ring.h"

#include <stdlib.h>

struct ring ring_create(int count, MPI_Comm comm)
{
    struct ring ring = {.count = count,
                        .next = (harness.rank + 1) % harness.size,
                        .previous = (harness.rank + harness.size - 1) % harness.size,
                        .indices = harness_alloc(2 * (size_t)count * sizeof(int)),
                        .values = harness_alloc(2 * (size_t)count * sizeof(double))};
    for (int i = 0; i < 2 * count; i++)
        ring.indices[i] = i;
    ring_refill(&ring);
    const int ghosts[] = {count, 2 * count}, owned[] = {0, count};
    EXPECT_OK(Accrue_Halo_create(1, &ring.next, ghosts, ring.indices, 1, &ring.previous, owned,
                                 ring.indices, MPI_INFO_NULL, comm, &ring.halo));
    return ring;
}

void ring_refill(struct ring *ring)
{
    for (int i = 0; i < ring->count; i++) {
        ring->values[i] = 1;
        ring->values[ring->count + i] = 10 * (harness.rank + 1) + i;
    }
}

void ring_expect(const struct ring *ring, int times, double extra)
{
    for (int i = 0; i < ring->count; i++) {
        const double expected = 1 + extra + (double)times * (10 * (ring->previous + 1) + i);
        if (ring->values[i] != expected) {
            FAIL("entry %d is %g, not %g", i, ring->values[i], expected);
            return;
        }
    }
}

int ring_sum(struct ring *ring)
{
    return Accrue_Halo_accumulate(MPI_IN_PLACE, ring->values, MPI_DOUBLE, MPI_SUM, ring->halo);
}

int ring_start(struct ring *ring, Accrue_Request *request)
{
    return Accrue_Halo_iaccumulate(MPI_IN_PLACE, ring->values, MPI_DOUBLE, MPI_SUM, ring->halo,
                                   request);
}

void ring_free(struct ring *ring)
{
    EXPECT_OK(Accrue_Halo_free(&ring->halo));
    EXPECT(ring->halo == ACCRUE_HALO_NULL);
    free(ring->indices);
    free(ring->values);
}
