/* Attached windows for the one-sided tests. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

struct fixture fixture_create(enum flavor flavor, int64_t bytes, int unit)
{
    struct fixture fixture = {.flavor = flavor};
    void *base = &fixture.bytes;
    if (flavor == CREATED) {
        fixture.bytes = bytes ? harness_alloc((size_t)bytes) : NULL;
        MPI_Win_create(fixture.bytes, bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &fixture.win);
    } else if (flavor == ALLOCATED) {
        MPI_Win_allocate(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, base, &fixture.win);
    } else if (flavor == ACCRUES) {
        EXPECT_OK(
            Accrue_Win_allocate(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, base, &fixture.win));
    } else {
        MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, base, &fixture.win);
    }
    if (bytes > 0 && (flavor != CREATED || bytes < (int64_t)1 << 31))
        memset(fixture.bytes, 0, (size_t)bytes);
    MPI_Win_set_errhandler(fixture.win, MPI_ERRORS_RETURN);
    return fixture;
}

void fixture_free(struct fixture *fixture)
{
    EXPECT_EQ(MPI_Win_free(&fixture->win), MPI_SUCCESS);
    if (fixture->flavor == CREATED)
        free(fixture->bytes);
}

struct fixture fixture_attach(enum flavor flavor, int64_t bytes, int unit)
{
    const struct fixture fixture = fixture_create(flavor, bytes, unit);
    EXPECT_OK(flavor == ACCRUES ? Accrue_Win_fence(fixture.win)
                                : Accrue_Win_attach(fixture.win, MPI_COMM_WORLD));
    return fixture;
}

void fixture_detach(struct fixture *fixture)
{
    if (fixture->flavor == ACCRUES) {
        EXPECT_OK(Accrue_Win_free(&fixture->win));
        EXPECT(fixture->win == MPI_WIN_NULL);
        return;
    }
    EXPECT_OK(Accrue_Win_detach(fixture->win));
    fixture_free(fixture);
}

struct fixture fixture_of_values(int64_t count)
{
    return fixture_attach(CREATED, count * (int64_t)sizeof(int64_t), sizeof(int64_t));
}

bool flavor_is_possible(enum flavor flavor)
{
    return flavor != SHARED || harness.route == ROUTE_SHM;
}

void helper_meet(void)
{
    (void)harness_stat("rma_bytes");
}

int rank_after(int rank)
{
    return (rank + 1) % harness.size;
}

int rank_before(int rank)
{
    return (rank + harness.size - 1) % harness.size;
}

int64_t *values_make(int64_t count, int64_t first, int64_t step)
{
    int64_t *values = harness_alloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = first + i * step;
    return values;
}

bool values_expect(const int64_t *values, int64_t count, int64_t first, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] != first + i * step)
            return FAIL("value %lld of %lld is %lld, not %lld", (long long)i, (long long)count,
                        (long long)values[i], (long long)(first + i * step));
    return true;
}

void values_push(const int64_t *values, int64_t count, int target, MPI_Aint disp, MPI_Op op,
                 MPI_Win win)
{
    EXPECT_OK(
        Accrue_Accumulate(values, count, MPI_INT64_T, target, disp, count, MPI_INT64_T, op, win));
}

void value_add(int64_t value, int target, MPI_Aint disp, MPI_Win win)
{
    values_push(&value, 1, target, disp, MPI_SUM, win);
}

void counter_raise(int target, int counter, MPI_Win win)
{
    EXPECT_OK(
        Accrue_Accumulate_notify(NULL, 0, MPI_INT, target, 0, 0, MPI_INT, MPI_SUM, counter, win));
}
