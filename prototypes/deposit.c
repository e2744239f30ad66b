/* Charge deposition, as in a particle-in-cell code. Each rank spreads its particles' charge over
 * its block of a periodic grid and the guard cells round it. Then every point that several ranks
 * hold is summed: by hand-written MPI, and by one Accrue call. Both are checked against one rank.
 *
 * usage: mpiexec -n N deposit [CELLS [STEPS]]       The grid has CELLS^3 cells. */
#include "support.h"

#include <accrue.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A particle strays less than a cell from its own, and its cloud reaches one point further. */
enum { GUARDS = 2 };

enum way { BY_HAND, BY_ACCRUE };

struct block {
    struct ranks ranks;
    int cells;             /* along each axis of the whole grid */
    int start[3], size[3]; /* in global points, guards included */
    int points;
    double *charge;
    double exchange_seconds, total_seconds;
};

static struct block block_create(MPI_Comm comm, int cells)
{
    struct block block = {.ranks = ranks_arrange(comm), .cells = cells, .points = 1};
    for (int d = 0; d < 3; d++) {
        const int place = block.ranks.place[d], parts = block.ranks.shape[d];
        const int first = place * cells / parts, end = (place + 1) * cells / parts;
        block.start[d] = first - GUARDS;
        block.size[d] = end - first + 2 * GUARDS;
        block.points *= block.size[d];
    }
    block.charge = memory_allocate(block.points, sizeof(double));
    return block;
}

static double *block_at(const struct block *block, int i, int j, int k)
{
    return &block->charge[(i * block->size[1] + j) * block->size[2] + k];
}

/* The cell's particle, of unit charge, swings along a line that depends only on the cell. */
static void particle_deposit(const struct block *block, const int cell[3], double swing)
{
    uint64_t id = 0;
    for (int d = 0; d < 3; d++)
        id = id * (uint64_t)block->cells + (uint64_t)(block->start[d] + cell[d]);
    const uint64_t bits = random_bits(id);
    int low[3];
    double weight[3][2];
    for (int d = 0; d < 3; d++) {
        const double offset = 0.5 + swing * ((double)(bits >> 16 * d & 0xffff) / 0x8000 - 1);
        const int whole = (int)(offset + 1) - 1;
        low[d] = cell[d] + whole;
        weight[d][1] = offset - whole;
        weight[d][0] = 1 - weight[d][1];
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            for (int k = 0; k < 2; k++)
                *block_at(block, low[0] + i, low[1] + j, low[2] + k) +=
                    weight[0][i] * weight[1][j] * weight[2][k];
}

static void block_deposit(const struct block *block, int step)
{
    const double swing = 1.4 * cos(0.1 * step);
    memset(block->charge, 0, (size_t)block->points * sizeof(double));
    for (int i = GUARDS; i < block->size[0] - GUARDS; i++)
        for (int j = GUARDS; j < block->size[1] - GUARDS; j++)
            for (int k = GUARDS; k < block->size[2] - GUARDS; k++)
                particle_deposit(block, (const int[]){i, j, k}, swing);
}

/* With Accrue: say once which global points the array holds, and then sum with one call a step. */

static Accrue_Halo halo_create(const struct block *block)
{
    const int periods[3] = {block->cells, block->cells, block->cells};
    Accrue_Halo halo;
    Accrue_Halo_create_grid(3, block->start, block->size, periods, MPI_ORDER_C, MPI_INFO_NULL,
                            block->ranks.comm, &halo);
    return halo;
}

static void sum_by_accrue(const struct block *block, Accrue_Halo halo)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, block->charge, MPI_DOUBLE, MPI_SUM, halo);
}

/* By hand: swap the slabs at both ends of each axis in turn, which also carries the corners. */

/* Packs a slab into `message`, or adds `message` to it. Returns its number of points. */
static int slab_move(const struct block *block, int axis, int end, double *message, bool add)
{
    int from[3] = {0, 0, 0}, size[3] = {block->size[0], block->size[1], block->size[2]};
    size[axis] = 2 * GUARDS;
    from[axis] = end * (block->size[axis] - 2 * GUARDS);
    for (int i = 0; i < size[0]; i++) {
        for (int j = 0; j < size[1]; j++, message += size[2]) {
            double *row = block_at(block, from[0] + i, from[1] + j, from[2]);
            for (int k = 0; add && k < size[2]; k++)
                row[k] += message[k];
            for (int k = 0; !add && k < size[2]; k++)
                message[k] = row[k];
        }
    }
    return size[0] * size[1] * size[2];
}

static void sum_by_hand(const struct block *block, double *buffers)
{
    for (int axis = 0; axis < 3; axis++) {
        const int *neighbours = block->ranks.neighbours[axis];
        const ptrdiff_t count = slab_move(block, axis, 0, buffers, false);
        slab_move(block, axis, 1, buffers + count, false);
        for (int end = 0; end < 2; end++) {
            double *message = buffers + end * count;
            if (block->ranks.shape[axis] > 1) {
                MPI_Sendrecv(message, (int)count, MPI_DOUBLE, neighbours[end], 0,
                             buffers + 2 * count, (int)count, MPI_DOUBLE, neighbours[!end], 0,
                             block->ranks.comm, MPI_STATUS_IGNORE);
                message = buffers + 2 * count;
            }
            slab_move(block, axis, !end, message, true);
        }
    }
}

static struct block simulate(MPI_Comm comm, enum way way, int cells, int steps)
{
    struct block block = block_create(comm, cells);
    Accrue_Halo halo = way == BY_ACCRUE ? halo_create(&block) : ACCRUE_HALO_NULL;
    double *buffers = way == BY_HAND ? memory_allocate(block.points, 3 * sizeof(double)) : NULL;
    const double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        block_deposit(&block, step);
        /* Only so that waiting for a slower rank does not count as exchange time. */
        MPI_Barrier(comm);
        const double before = MPI_Wtime();
        if (way == BY_HAND)
            sum_by_hand(&block, buffers);
        else
            sum_by_accrue(&block, halo);
        block.exchange_seconds += MPI_Wtime() - before;
    }
    block.total_seconds = MPI_Wtime() - start;
    if (way == BY_ACCRUE)
        Accrue_Halo_free(&halo);
    free(buffers);
    return block;
}

/* Whether every point of `block`, guards too, has the charge that it has in `whole`. */
static bool block_agrees(const struct block *block, const struct block *whole)
{
    bool agrees = true;
    for (int i = 0; i < block->size[0]; i++) {
        for (int j = 0; j < block->size[1]; j++) {
            const double *row =
                block_at(whole, i + block->start[0] - whole->start[0],
                         j + block->start[1] - whole->start[1], block->start[2] - whole->start[2]);
            for (int k = 0; k < block->size[2]; k++)
                agrees &= fabs(*block_at(block, i, j, k) - row[k]) < 1e-12;
        }
    }
    return agrees;
}

static bool charge_conserved(const struct block *block)
{
    double total = 0;
    for (int i = GUARDS; i < block->size[0] - GUARDS; i++)
        for (int j = GUARDS; j < block->size[1] - GUARDS; j++)
            for (int k = GUARDS; k < block->size[2] - GUARDS; k++)
                total += *block_at(block, i, j, k);
    return fabs(world_sum(total) / pow(block->cells, 3) - 1) < 1e-10;
}

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    /* The hand-written sum needs blocks so wide that only adjacent ranks share a point. */
    const int least = 2 * GUARDS * ranks_arrange(MPI_COMM_WORLD).shape[0];
    const int cells = (int)fmax(least, argument_count(argc, argv, 1, 64, 1000));
    const int steps = argument_count(argc, argv, 2, 40, 1000000);
    world_print("Charge deposition: %d^3 cells, %d steps, %d ranks\n", cells, steps, world_size());

    const struct block serial = simulate(MPI_COMM_SELF, BY_HAND, cells, steps);
    const struct block hand = simulate(MPI_COMM_WORLD, BY_HAND, cells, steps);
    const struct block accrue = simulate(MPI_COMM_WORLD, BY_ACCRUE, cells, steps);
    times_print("hand-written MPI", hand.exchange_seconds, hand.total_seconds);
    times_print("Accrue", accrue.exchange_seconds, accrue.total_seconds);

    bool right = world_check(block_agrees(&accrue, &hand), "Accrue agrees with hand-written MPI");
    right &= world_check(block_agrees(&accrue, &serial) && block_agrees(&hand, &serial),
                         "both agree with one rank");
    right &= world_check(charge_conserved(&accrue), "total charge is conserved");
    free(accrue.charge);
    free(hand.charge);
    free(serial.charge);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
