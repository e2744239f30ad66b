/* Runs the same melt on one rank, on all ranks by hand-written MPI, and on all ranks by Accrue,
 * and checks them against each other.
 *
 * usage: mpiexec -n N md [CELLS [STEPS]]            There are 4 * CELLS^3 atoms. */
#include "md.h"

#include <math.h>
#include <stdlib.h>

#define TIME_STEP 0.004

/* The motion is chaotic, so runs that round differently are compared no later than this. */
enum { COMPARED_STEP = 100 };

/* For each atom. */
struct energy {
    double potential, kinetic;
};

struct outcome {
    struct energy first, compared, last;
    double exchange_seconds, rebuild_seconds, total_seconds; /* the first includes the second */
};

static struct energy energy_measure(const struct system *system, double potential)
{
    double sums[3] = {potential, 0, system->owned};
    for (int i = 0; i < system->owned; i++)
        for (int d = 0; d < 3; d++)
            sums[1] += system->velocity[i][d] * system->velocity[i][d] / 2;
    MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_DOUBLE, MPI_SUM, system->ranks.comm);
    return (struct energy){sums[0] / sums[2], sums[1] / sums[2]};
}

static void vectors_advance(double (*values)[3], double (*rates)[3], int count, double time)
{
    for (int i = 0; i < count; i++)
        for (int d = 0; d < 3; d++)
            values[i][d] += time * rates[i][d];
}

static double exchange_time(void (*exchange)(struct system *), struct system *system)
{
    /* Only so that waiting for a slower rank does not count as exchange time. */
    MPI_Barrier(system->ranks.comm);
    const double start = MPI_Wtime();
    exchange(system);
    return MPI_Wtime() - start;
}

static double forces_find(struct system *system, int step, struct outcome *outcome)
{
    if (step % REBUILD_STEPS == 0) {
        system_migrate(system);
        const double seconds = exchange_time(ghosts_rebuild, system);
        outcome->exchange_seconds += seconds;
        outcome->rebuild_seconds += seconds;
        pairs_rebuild(system);
    } else {
        outcome->exchange_seconds += exchange_time(ghosts_update_positions, system);
    }
    const double potential = pairs_compute_forces(system);
    outcome->exchange_seconds += exchange_time(ghosts_return_forces, system);
    return potential;
}

/* Velocity Verlet. */
static struct outcome simulate(MPI_Comm comm, enum way way, int cells, int steps)
{
    struct system system;
    system_create(&system, comm, way, cells);
    ghosts_create(&system);
    struct outcome outcome = {0};
    /* The first exchange also connects the ranks, so it is not timed. */
    outcome.first = energy_measure(&system, forces_find(&system, 0, &(struct outcome){0}));
    const double start = MPI_Wtime();
    for (int step = 1; step <= steps; step++) {
        vectors_advance(system.velocity, system.force, system.owned, TIME_STEP / 2);
        vectors_advance(system.position, system.velocity, system.owned, TIME_STEP);
        const double potential = forces_find(&system, step, &outcome);
        vectors_advance(system.velocity, system.force, system.owned, TIME_STEP / 2);
        if (step == COMPARED_STEP || step == steps)
            outcome.last = energy_measure(&system, potential);
        if (step <= COMPARED_STEP)
            outcome.compared = outcome.last;
    }
    outcome.total_seconds = MPI_Wtime() - start;
    ghosts_free(&system);
    system_free(&system);
    return outcome;
}

static bool energies_agree(struct energy a, struct energy b)
{
    return fabs(a.potential - b.potential) < 1e-9 && fabs(a.kinetic - b.kinetic) < 1e-9;
}

static double energy_total(struct energy energy)
{
    return energy.potential + energy.kinetic;
}

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    /* Ghosts come only from adjacent ranks, so no box may be narrower than the lists' reach. */
    const double least = ceil(REACH * ranks_arrange(MPI_COMM_WORLD).shape[0] / LATTICE);
    const int cells = (int)fmax(least, argument_count(argc, argv, 1, 12, 100));
    const int steps = argument_count(argc, argv, 2, 200, 1000000);
    world_print("Lennard-Jones dynamics: %d atoms, %d steps, %d ranks\n", 4 * cells * cells * cells,
                steps, world_size());

    struct energy serial = {0};
    if (world_rank() == 0)
        serial = simulate(MPI_COMM_SELF, BY_HAND, cells, (int)fmin(steps, COMPARED_STEP)).compared;
    const struct outcome hand = simulate(MPI_COMM_WORLD, BY_HAND, cells, steps);
    const struct outcome accrue = simulate(MPI_COMM_WORLD, BY_ACCRUE, cells, steps);
    times_print("hand-written MPI", hand.exchange_seconds, hand.total_seconds);
    times_print("Accrue", accrue.exchange_seconds, accrue.total_seconds);
    world_print("of which rebuilding lists: %.2f ms by hand, %.2f ms with Accrue\n",
                1e3 * world_max(hand.rebuild_seconds), 1e3 * world_max(accrue.rebuild_seconds));
    const double first = energy_total(accrue.first), last = energy_total(accrue.last);
    world_print("energy an atom: %.6f at first, %.6f at last\n", first, last);

    bool right = world_check(energies_agree(accrue.compared, hand.compared),
                             "Accrue agrees with hand-written MPI");
    right &= world_check(world_rank() != 0 || (energies_agree(accrue.compared, serial) &&
                                               energies_agree(hand.compared, serial)),
                         "both agree with one rank");
    right &= world_check(fabs(last / first - 1) < 1e-3, "energy is conserved to 0.1%");
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
