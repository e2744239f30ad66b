/* Two ranks exchange forces and add what arrives to their own: with MPI_Sendrecv and a loop, and
 * then with one Accrue call. Prints the time and extra memory of each, and checks every sum.
 *
 * usage: mpiexec -n 2 forces [ATOMS [STEPS]]        More ranks form a ring. */
#include "support.h"

#include <accrue.h>
#include <stdlib.h>

enum way { BY_HAND, HOST_ROUTE, ENGINE, WAYS };

struct exchange {
    double *outgoing, *forces;
    int count; /* of doubles */
    int left, right;
};

static void exchange_by_hand(const struct exchange *x, double *restrict scratch)
{
    MPI_Sendrecv(x->outgoing, x->count, MPI_DOUBLE, x->right, 0, scratch, x->count, MPI_DOUBLE,
                 x->left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < x->count; i++)
        x->forces[i] += scratch[i];
}

/* Any communicator will do. One from Accrue_Comm_dup is faster. */
static void exchange_by_accrue(const struct exchange *x, MPI_Comm comm)
{
    MPIX_Sendrecv_accumulate(x->outgoing, x->count, MPI_DOUBLE, x->right, 0, x->forces, x->count,
                             MPI_DOUBLE, MPI_SUM, x->left, 0, comm, MPI_STATUS_IGNORE);
}

/* Multiples of 1/8, so that sums are exact. */
static double force_of(int rank, int step, int i)
{
    return ((i & 1023) - 500 + 7 * rank + step) / 8.0;
}

static bool forces_right(const struct exchange *x, int steps)
{
    bool right = true;
    for (int i = 0; i < x->count; i++) {
        const double mean = (force_of(x->left, 0, i) + force_of(x->left, steps - 1, i)) / 2;
        right &= x->forces[i] == 1 + steps * mean;
    }
    return right;
}

struct outcome {
    double seconds, memory;
    bool right;
};

/* The time is that of the quickest step, since the first pays for setting up. A step includes the
 * write of the forces, which is slower after another core has read them. */
static struct outcome way_run(enum way way, const struct exchange *x, int steps, MPI_Comm engine)
{
    for (int i = 0; i < x->count; i++)
        x->forces[i] = 1;
    memory_peak_reset();
    double *scratch = way == BY_HAND ? memory_allocate(x->count, sizeof(double)) : NULL;
    const int rank = world_rank();
    double quickest = 0;
    for (int step = 0; step < steps; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < x->count; i++)
            x->outgoing[i] = force_of(rank, step, i);
        if (way == BY_HAND)
            exchange_by_hand(x, scratch);
        else
            exchange_by_accrue(x, way == ENGINE ? engine : MPI_COMM_WORLD);
        const double seconds = world_max(MPI_Wtime() - start);
        quickest = step == 0 || seconds < quickest ? seconds : quickest;
    }
    const double memory = world_max(memory_peak_rise());
    free(scratch);
    return (struct outcome){quickest, memory, forces_right(x, steps)};
}

int main(int argc, char *argv[])
{
    static const char *const names[WAYS] = {"MPI_Sendrecv and a loop", "Accrue, MPI_COMM_WORLD",
                                            "Accrue, its own engine"};
    MPI_Init(&argc, &argv);
    const int atoms = argument_count(argc, argv, 1, 1000000, 500000000);
    const int steps = argument_count(argc, argv, 2, 20, 1000000);
    const int rank = world_rank(), ranks = world_size();
    struct exchange x = {
        .count = 3 * atoms, .left = (rank + ranks - 1) % ranks, .right = (rank + 1) % ranks};
    x.outgoing = memory_allocate(x.count, sizeof(double));
    x.forces = memory_allocate(x.count, sizeof(double));
    MPI_Comm engine;
    Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &engine);

    world_print("Force exchange: %d atoms (%.1f MiB) a rank, %d ranks\n", atoms,
                8.0 * x.count / MIB, ranks);
    world_print("%-24s %12s %9s %14s\n", "", "whole step", "speed-up", "extra memory");
    struct outcome outcomes[WAYS];
    bool right = true;
    for (enum way way = BY_HAND; way < WAYS; way++) {
        const struct outcome outcome = outcomes[way] = way_run(way, &x, steps, engine);
        world_print("%-24s %9.3f ms %8.2fx %10.1f MiB\n", names[way], 1e3 * outcome.seconds,
                    outcomes[BY_HAND].seconds / outcome.seconds, outcome.memory);
        right = right && outcome.right;
    }
    right = world_check(right, "every sum is exact, all three ways");

    MPI_Comm_free(&engine);
    free(x.forces);
    free(x.outgoing);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
