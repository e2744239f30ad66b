/* Rank 0 adds doubles into rank 1's window, by MPI_Accumulate or by Accrue. */
#include "bench.h"

#include <math.h>
#include <time.h>

enum { ORIGIN, TARGET };
enum { FORCE_BYTES = 24, FORCES = 4096 };

static int rank;
static int count;   /* doubles in an update */
static int updates; /* before each flush; MPI needs each to have its own part of the source */
static int places;  /* that they scatter over, a power of two */

static void origin_write(struct workspace *own)
{
    if (rank == ORIGIN)
        doubles_write(own->source, (MPI_Count)count * updates, own->step);
}

static void updates_flush(struct workspace *own)
{
    for (int i = 0; i < updates; i++) {
        const double *terms = own->source + (ptrdiff_t)i * count;
        const MPI_Aint place = (MPI_Aint)((unsigned)i * 1237U & (unsigned)(places - 1)) * count;
        if (own->route == PLAIN)
            MPI_Accumulate(terms, count, MPI_DOUBLE, peer, place, count, MPI_DOUBLE, MPI_SUM,
                           own->window);
        else
            Accrue_Accumulate(terms, count, MPI_DOUBLE, peer, place, count, MPI_DOUBLE, MPI_SUM,
                              own->window);
    }
    if (own->route == PLAIN)
        MPI_Win_flush(peer, own->window);
    else
        Accrue_Win_flush(peer, own->window);
}

static void run_origin(struct workspace *own)
{
    if (rank == ORIGIN)
        updates_flush(own);
}

static void mpi_tell(struct workspace *own, int from)
{
    if (rank == from) {
        MPI_Send(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_sync(own->window);
    }
}

static void accrue_tell(struct workspace *own, int from, int doubles)
{
    if (rank == from)
        Accrue_Accumulate_notify(own->source, doubles, MPI_DOUBLE, peer, 0, doubles, MPI_DOUBLE,
                                 MPI_SUM, 0, own->window);
    else
        Accrue_Win_wait_notify(0, 1, own->window);
}

/* The target spends a sample waiting for the origin's last word, in MPI or in Accrue. */
static void finish_in_mpi(struct workspace *own)
{
    mpi_tell(own, ORIGIN);
}

static void finish_in_accrue(struct workspace *own)
{
    accrue_tell(own, ORIGIN, 0);
}

static void run_round_trip(struct workspace *own)
{
    for (int from = ORIGIN; from <= TARGET; from++) {
        if (own->route != PLAIN) {
            accrue_tell(own, from, count);
            continue;
        }
        if (rank == from)
            updates_flush(own);
        mpi_tell(own, from);
    }
}

/* The origin starts its step, and its clock, once the target is well into computing. */
static void target_compute(struct workspace *own)
{
    (void)own;
    if (rank == TARGET)
        compute_for(20e-3);
    else
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

static void updates_run(struct trial trial, const struct contender contenders[], MPI_Count size,
                        int number)
{
    count = (int)(size / doubles_bytes(1));
    updates = number;
    places = number > 1 && size == FORCE_BYTES ? FORCES : 1;
    trial.result_bytes = size * places;
    /* So that the last word, and waking a helper thread, count for little in a sample. */
    if (contenders->finish)
        trial.least_steps = (int)fmin(256.0 / number, 2e6 / (double)(size * number));
    if (trial_select(&trial, size * number, "%d x %s", number, size_text(size)))
        trial_run(&trial, contenders);
}

static void window_run(enum window window, const char *const groups[4])
{
    static const MPI_Count flushed[] = {24,       200,       KIB,    4 * KIB, 16 * KIB, 40008,
                                        64 * KIB, 256 * KIB, 600008, MIB,     8 * MIB,  32 * MIB};
    static const int streams[][2] = {{24, 64},   {24, 200},  {24, 2000},  {24, 20000}, {200, 64},
                                     {1024, 64}, {4096, 64}, {16384, 32}, {65536, 8}};
    static const MPI_Count notified[] = {24, KIB, 64 * KIB};
    static const struct contender waiting[] = {
        {"MPI", BASELINE, PLAIN, .run = run_origin, .finish = finish_in_mpi},
        {"Accrue", SUBJECT, HOST, .run = run_origin, .finish = finish_in_accrue},
        {"helper", SUBJECT, HOST, .run = run_origin, .finish = finish_in_mpi},
        {0}};
    static const struct contender answering[] = {{"MPI", BASELINE, PLAIN, .run = run_round_trip},
                                                 {"Accrue", SUBJECT, HOST, .run = run_round_trip},
                                                 {0}};
    static const struct contender computing[] = {{"MPI", BASELINE, PLAIN, .run = run_origin},
                                                 {"helper", SUBJECT, HOST, .run = run_origin},
                                                 {0}};
    struct trial trial = {.group = groups[0], .window = window, .write = origin_write};
    for (int i = 0; i < LENGTH(flushed); i++)
        updates_run(trial, waiting, flushed[i], 1);
    trial.group = groups[1];
    for (int i = 0; i < LENGTH(streams); i++)
        updates_run(trial, waiting, streams[i][0], streams[i][1]);
    for (int i = 0; i < LENGTH(notified); i++)
        updates_run((struct trial){.group = groups[2], .window = window}, answering, notified[i],
                    1);
    trial.group = groups[3];
    trial.pause = target_compute;
    updates_run(trial, computing, FORCE_BYTES, 1);
}

void suite_onesided(void)
{
    rank = world_rank();
    window_run(CREATED, (const char *[]){"created: flush", "created: stream", "created: notify",
                                         "created: busy target"});
    window_run(ALLOCATED, (const char *[]){"allocated: flush", "allocated: stream",
                                           "allocated: notify", "allocated: busy target"});
}
