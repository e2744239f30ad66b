/* A rank's box and the atoms that it owns. */
#include "md.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool box_holds(const struct system *system, const double position[3])
{
    for (int d = 0; d < 3; d++)
        if (position[d] < system->low[d] || position[d] >= system->high[d])
            return false;
    return true;
}

static void atom_add(struct system *system, const double position[3], const double velocity[3])
{
    if (system->owned == system->capacity)
        world_fail("more than %d atoms in one box", system->capacity);
    memcpy(system->position[system->owned], position, sizeof(double[3]));
    memcpy(system->velocity[system->owned++], velocity, sizeof(double[3]));
}

static void crystal_fill(struct system *system, int cells)
{
    static const double basis[4][3] = {{0, 0, 0}, {0.5, 0.5, 0}, {0.5, 0, 0.5}, {0, 0.5, 0.5}};
    for (int id = 0; id < 4 * cells * cells * cells; id++) {
        double position[3], velocity[3];
        for (int d = 0, cell = id / 4; d < 3; d++, cell /= cells) {
            position[d] = LATTICE * (cell % cells + basis[id % 4][d] + 0.25);
            velocity[d] =
                4 * (ldexp((double)random_bits(3 * (uint64_t)id + (uint64_t)d), -64) - 0.5);
        }
        if (box_holds(system, position))
            atom_add(system, position, velocity);
    }
}

void system_create(struct system *system, MPI_Comm comm, enum way way, int cells)
{
    *system = (struct system){.ranks = ranks_arrange(comm), .way = way, .edge = cells * LATTICE};
    double volume = 1;
    for (int d = 0; d < 3; d++) {
        const double width = system->edge / system->ranks.shape[d];
        system->low[d] = width * system->ranks.place[d];
        system->high[d] = width * (system->ranks.place[d] + 1);
        volume *= width + 2 * REACH;
    }
    const int capacity = system->capacity = (int)(2 * DENSITY * volume);
    system->position = memory_allocate(capacity, sizeof(double[3]));
    system->velocity = memory_allocate(capacity, sizeof(double[3]));
    system->force = memory_allocate(capacity, sizeof(double[3]));
    system->outgoing = memory_allocate(capacity, 2 * sizeof(double[3]));
    system->incoming = memory_allocate(capacity, 2 * sizeof(double[3]));
    system->first_pair = memory_allocate(capacity + 1, sizeof(int));
    system->pairs = memory_allocate(capacity, PAIRS_AN_ATOM * sizeof(int));
    crystal_fill(system, cells);
}

void system_free(struct system *system)
{
    free(system->pairs);
    free(system->first_pair);
    free(system->incoming);
    free(system->outgoing);
    free(system->force);
    free(system->velocity);
    free(system->position);
}

/* Takes the atoms beyond one end out, as a position and a velocity each. Returns the vectors. */
static int leavers_pack(struct system *system, int axis, int end)
{
    int vectors = 0;
    for (int i = system->owned - 1; i >= 0; i--) {
        const double x = system->position[i][axis];
        if (end ? x < system->high[axis] : x >= system->low[axis])
            continue;
        memcpy(system->outgoing[vectors++], system->position[i], sizeof(double[3]));
        memcpy(system->outgoing[vectors++], system->velocity[i], sizeof(double[3]));
        system->owned--;
        memmove(system->position[i], system->position[system->owned], sizeof(double[3]));
        memmove(system->velocity[i], system->velocity[system->owned], sizeof(double[3]));
    }
    return vectors;
}

void system_migrate(struct system *system)
{
    for (int axis = 0; axis < 3; axis++) {
        for (int end = 0; end < 2; end++) {
            const int *neighbours = system->ranks.neighbours[axis];
            const int leaving = leavers_pack(system, axis, end);
            MPI_Status status;
            MPI_Sendrecv(system->outgoing, 3 * leaving, MPI_DOUBLE, neighbours[end], 0,
                         system->incoming, 6 * system->capacity, MPI_DOUBLE, neighbours[!end], 0,
                         system->ranks.comm, &status);
            int doubles;
            MPI_Get_count(&status, MPI_DOUBLE, &doubles);
            for (int i = 0; i < doubles / 3; i += 2) {
                system->incoming[i][axis] += system_shift(system, axis, !end);
                atom_add(system, system->incoming[i], system->incoming[i + 1]);
            }
        }
    }
}

double system_shift(const struct system *system, int axis, int end)
{
    const int outermost = end ? system->ranks.shape[axis] - 1 : 0;
    return system->ranks.place[axis] != outermost ? 0 : end ? system->edge : -system->edge;
}
