/* Particles push forces at owners that do not know who will send.
 *
 * Each particle is tied by springs to a few others, anywhere in the job, and the ties change at
 * every step. Only one end knows of a tie: it works out the force, and adds the reaction into the
 * other end's owner's window. The same program runs on MPI_Accumulate and on Accrue, and the two
 * must agree exactly.
 *
 * usage: mpiexec -n N push [PARTICLES [STEPS]]      Each rank has PARTICLES particles. */
#include "support.h"

#include <accrue.h>
#include <math.h>
#include <stdlib.h>

enum { AXES = 3, TIES = 4 };

struct system {
    int count; /* on each rank */
    double (*forces)[AXES], (*momenta)[AXES];
    MPI_Win window; /* on the forces, in units of one particle */
};

/* The calls that differ. `complete` is collective: after it, every push has landed. */
struct way {
    const char *name;
    void (*begin)(MPI_Win window);
    void (*push)(const double force[AXES], int owner, int particle, MPI_Win window);
    void (*complete)(MPI_Win window);
    void (*end)(MPI_Win window);
};

static void mpi_begin(MPI_Win window)
{
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
}

static void mpi_push(const double force[AXES], int owner, int particle, MPI_Win window)
{
    MPI_Accumulate(force, AXES, MPI_DOUBLE, owner, particle, AXES, MPI_DOUBLE, MPI_SUM, window);
}

static void mpi_complete(MPI_Win window)
{
    MPI_Win_flush_all(window);
    MPI_Win_sync(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
}

static void mpi_end(MPI_Win window)
{
    MPI_Win_unlock_all(window);
}

static void accrue_begin(MPI_Win window)
{
    Accrue_Win_attach(window, MPI_COMM_WORLD);
}

static void accrue_push(const double force[AXES], int owner, int particle, MPI_Win window)
{
    Accrue_Accumulate(force, AXES, MPI_DOUBLE, owner, particle, AXES, MPI_DOUBLE, MPI_SUM, window);
}

static void accrue_complete(MPI_Win window)
{
    Accrue_Win_fence(window);
}

static void accrue_end(MPI_Win window)
{
    Accrue_Win_detach(window);
}

/* Particles sit at fixed places on a fine lattice, so that sums are exact in any order. */
static double particle_place(int64_t id, int axis)
{
    return (double)(random_bits((uint64_t)(id * AXES + axis)) % 1024) / 1024;
}

struct tie {
    int owner, particle;
    double reaction[AXES];
};

/* Finds this step's ties, and gives each particle its own end's force. */
static void ties_compute(const struct system *system, int step, struct tie ties[])
{
    const int64_t first = (int64_t)world_rank() * system->count;
    const uint64_t total = (uint64_t)world_size() * (uint64_t)system->count;
    for (int i = 0; i < system->count * TIES; i++) {
        const uint64_t key = (uint64_t)(step + 1) << 40 | (uint64_t)(first * TIES + i);
        const int64_t other = (int64_t)(random_bits(key) % total);
        ties[i].owner = (int)(other / system->count);
        ties[i].particle = (int)(other % system->count);
        for (int axis = 0; axis < AXES; axis++) {
            const double force =
                particle_place(other, axis) - particle_place(first + i / TIES, axis);
            system->momenta[i / TIES][axis] += force;
            ties[i].reaction[axis] = -force;
        }
    }
}

static void forces_absorb(const struct system *system)
{
    for (int i = 0; i < system->count; i++) {
        for (int axis = 0; axis < AXES; axis++) {
            system->momenta[i][axis] += system->forces[i][axis];
            system->forces[i][axis] = 0;
        }
    }
}

static void system_run(const struct system *system, const struct way *way, int steps)
{
    /* MPI may read an origin until the flush, so the reactions are kept. Accrue has no such need.
     */
    struct tie *ties = memory_allocate((MPI_Count)system->count * TIES, sizeof *ties);
    double pushing = 0;
    way->begin(system->window);
    const double start = clock_now();
    for (int step = 0; step < steps; step++) {
        ties_compute(system, step, ties);
        pushing -= clock_now();
        way->complete(system->window); /* every rank has cleared its forces */
        for (int i = 0; i < system->count * TIES; i++)
            way->push(ties[i].reaction, ties[i].owner, ties[i].particle, system->window);
        way->complete(system->window);
        pushing += clock_now();
        forces_absorb(system);
    }
    times_print(way->name, pushing, clock_now() - start);
    way->end(system->window);
    free(ties);
}

/* Gives the final momenta, for free(). */
static double *momenta_simulate(const struct way *way, int count, int steps)
{
    struct system system = {.count = count,
                            .forces = memory_allocate(count, sizeof *system.forces),
                            .momenta = memory_allocate(count, sizeof *system.momenta)};
    const int unit = sizeof *system.forces;
    MPI_Win_create(system.forces, (MPI_Aint)count * unit, unit, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &system.window);
    system_run(&system, way, steps);
    MPI_Win_free(&system.window);
    free(system.forces);
    return *system.momenta;
}

int main(int argc, char *argv[])
{
    static const struct way mpi = {"MPI_Accumulate", mpi_begin, mpi_push, mpi_complete, mpi_end};
    static const struct way accrue = {"Accrue", accrue_begin, accrue_push, accrue_complete,
                                      accrue_end};
    MPI_Init(&argc, &argv);
    const int count = argument_count(argc, argv, 1, 5000, 1 << 24);
    const int steps = argument_count(argc, argv, 2, 20, 1 << 20);
    world_print("%d particles on each of %d ranks, %d steps\n", count, world_size(), steps);
    double *expected = momenta_simulate(&mpi, count, steps);
    double *momenta = momenta_simulate(&accrue, count, steps);

    double net = 0, gross = 0;
    bool same = true;
    for (int i = 0; i < count * AXES; i++) {
        net += momenta[i];
        gross += fabs(momenta[i]);
        same = same && momenta[i] == expected[i];
    }
    const bool has_moved = world_sum(gross) > 0 || count * world_size() == 1;
    bool right = world_check(same, "Accrue and MPI_Accumulate agree exactly");
    right &= world_check(world_sum(net) == 0 && has_moved, "momentum is conserved");
    free(momenta);
    free(expected);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
