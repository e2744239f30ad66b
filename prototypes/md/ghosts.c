/* Ghosts are copies of the neighbours' atoms near this rank's box. Positions go out along x, then
 * y, then z, each stage passing on the ghosts of the ones before, so six messages reach all 26
 * neighbours. Forces come back in the opposite order and are added to their owners. */
#include "md.h"

#include <stdlib.h>

static MPI_Datatype vector;

/* With Accrue. A halo never passes on what it receives, so each stage has its own.
 *
 * A halo is described in the direction of the sum: it sends ghosts and receives into border atoms.
 * Lists between two ranks pair in order, and with one or two ranks on an axis both neighbours are
 * the same rank. So the sends go low then high, and the receives come from high then low. */

static void halo_create(struct system *system, int axis)
{
    const int *dests = system->ranks.neighbours[axis];
    const int sources[2] = {dests[1], dests[0]}, empty[3] = {0, 0, 0};
    Accrue_Halo_create(2, dests, empty, NULL, 2, sources, empty, NULL, MPI_INFO_NULL,
                       system->ranks.comm, &system->stages[axis].halo);
}

/* The ghosts from one end are a range. */
static void halo_set_lists(const struct stage *stage)
{
    const int *ghosts = stage->ghosts, *offsets = stage->offsets;
    for (int end = 0; end < 2; end++) {
        Accrue_Halo_set_send_list(end, ghosts[end + 1] - ghosts[end], ghosts[end], NULL,
                                  stage->halo);
        Accrue_Halo_set_recv_list(end, offsets[end + 1] - offsets[end], 0,
                                  &stage->border[offsets[end]], stage->halo);
    }
}

static void positions_by_accrue(struct system *system, int axis)
{
    const struct stage *stage = &system->stages[axis];
    const Accrue_Field field = {system->position, vector, MPI_REPLACE, stage->shifts};
    Accrue_Halo_exchange(1, &field, ACCRUE_TO_GHOSTS, stage->halo);
}

static void forces_by_accrue(struct system *system, int axis)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, system->force, vector, MPI_SUM, system->stages[axis].halo);
}

/* The same by hand. A rank that is its own neighbour sends no message. */

static void positions_by_hand(struct system *system, int axis)
{
    const struct stage *stage = &system->stages[axis];
    const int *neighbours = system->ranks.neighbours[axis];
    const bool alone = system->ranks.shape[axis] == 1;
    for (int end = 0; end < 2; end++) {
        const int *border = &stage->border[stage->offsets[end]];
        const int count = stage->offsets[end + 1] - stage->offsets[end];
        double(*ghosts)[3] = &system->position[stage->ghosts[end]];
        double(*packed)[3] = alone ? ghosts : system->outgoing;
        const double shift[3] = {stage->shifts[end][0], stage->shifts[end][1],
                                 stage->shifts[end][2]};
        for (int i = 0; i < count; i++)
            for (int d = 0; d < 3; d++)
                packed[i][d] = system->position[border[i]][d] + shift[d];
        if (!alone)
            MPI_Sendrecv(packed, 3 * count, MPI_DOUBLE, neighbours[!end], 0, ghosts,
                         3 * (stage->ghosts[end + 1] - stage->ghosts[end]), MPI_DOUBLE,
                         neighbours[end], 0, system->ranks.comm, MPI_STATUS_IGNORE);
    }
}

static void forces_by_hand(struct system *system, int axis)
{
    const struct stage *stage = &system->stages[axis];
    const int *neighbours = system->ranks.neighbours[axis];
    const bool alone = system->ranks.shape[axis] == 1;
    for (int end = 0; end < 2; end++) {
        const int *border = &stage->border[stage->offsets[end]];
        const int count = stage->offsets[end + 1] - stage->offsets[end];
        double(*ghosts)[3] = &system->force[stage->ghosts[end]];
        double(*packed)[3] = alone ? ghosts : system->incoming;
        if (!alone)
            MPI_Sendrecv(ghosts, 3 * (stage->ghosts[end + 1] - stage->ghosts[end]), MPI_DOUBLE,
                         neighbours[end], 0, packed, 3 * count, MPI_DOUBLE, neighbours[!end], 0,
                         system->ranks.comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            for (int d = 0; d < 3; d++)
                system->force[border[i]][d] += packed[i][d];
    }
}

/* The rest is common to both. */

void ghosts_create(struct system *system)
{
    MPI_Type_contiguous(3, MPI_DOUBLE, &vector);
    MPI_Type_commit(&vector);
    for (int axis = 0; axis < 3; axis++) {
        system->stages[axis].border = memory_allocate(system->capacity, 2 * sizeof(int));
        for (int end = 0; end < 2; end++)
            system->stages[axis].shifts[end][axis] -= system_shift(system, axis, !end);
        if (system->way == BY_ACCRUE)
            halo_create(system, axis);
    }
}

void ghosts_free(struct system *system)
{
    for (int axis = 0; axis < 3; axis++) {
        if (system->way == BY_ACCRUE)
            Accrue_Halo_free(&system->stages[axis].halo);
        free(system->stages[axis].border);
    }
    MPI_Type_free(&vector);
}

static void stage_update(struct system *system, int axis)
{
    (system->way == BY_ACCRUE ? positions_by_accrue : positions_by_hand)(system, axis);
}

/* Lists my atoms near each end, and learns how many ghosts the neighbours will send. */
static void stage_choose(struct system *system, int axis)
{
    struct stage *stage = &system->stages[axis];
    const int *neighbours = system->ranks.neighbours[axis];
    stage->ghosts[0] = system->atoms;
    for (int end = 0, listed = 0; end < 2; end++) {
        for (int i = 0; i < system->atoms; i++) {
            const double x = system->position[i][axis];
            if (end ? x < system->low[axis] + REACH : x >= system->high[axis] - REACH)
                stage->border[listed++] = i;
        }
        stage->offsets[end + 1] = listed;
        int count = listed - stage->offsets[end];
        MPI_Sendrecv_replace(&count, 1, MPI_INT, neighbours[!end], 0, neighbours[end], 0,
                             system->ranks.comm, MPI_STATUS_IGNORE);
        stage->ghosts[end + 1] = stage->ghosts[end] + count;
    }
    system->atoms = stage->ghosts[2];
    if (system->atoms > system->capacity)
        world_fail("%d atoms and ghosts in a box for %d", system->atoms, system->capacity);
}

void ghosts_rebuild(struct system *system)
{
    system->atoms = system->owned;
    for (int axis = 0; axis < 3; axis++) {
        stage_choose(system, axis);
        if (system->way == BY_ACCRUE)
            halo_set_lists(&system->stages[axis]);
        stage_update(system, axis);
    }
}

void ghosts_update_positions(struct system *system)
{
    for (int axis = 0; axis < 3; axis++)
        stage_update(system, axis);
}

void ghosts_return_forces(struct system *system)
{
    for (int axis = 2; axis >= 0; axis--)
        (system->way == BY_ACCRUE ? forces_by_accrue : forces_by_hand)(system, axis);
}
