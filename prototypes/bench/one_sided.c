/* Rank 0 adds doubles into rank 1's window or fetches them, by MPI's calls or by Accrue's. */
#include "bench.h"

#include <math.h>
#include <time.h>

enum { ORIGIN, TARGET };
enum { FORCE_BYTES = 24, FORCES = 4096 };

static int rank;
static int count;   /* doubles in an update */
static int updates; /* before each flush; MPI needs each to have its own part of the source */
static int places;  /* that they scatter over, a power of two */

static MPI_Datatype patch; /* of `count` doubles in the target */
static void (*origin_act)(struct workspace *own);

static void origin_write(struct workspace *own)
{
    if (rank == ORIGIN)
        doubles_write(own->source, (MPI_Count)count * updates, own->step);
}

static void flush(struct workspace *own)
{
    if (own->route == PLAIN)
        MPI_Win_flush(peer, own->window);
    else
        Accrue_Win_flush(peer, own->window);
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
    flush(own);
}

static void patch_flush(struct workspace *own)
{
    if (own->route == PLAIN)
        MPI_Accumulate(own->source, count, MPI_DOUBLE, peer, 0, 1, patch, MPI_SUM, own->window);
    else
        Accrue_Accumulate(own->source, count, MPI_DOUBLE, peer, 0, 1, patch, MPI_SUM, own->window);
    flush(own);
}

/* What is fetched goes into the origin's own part, where the check of results sees it. */
static void get_flush(struct workspace *own)
{
    if (own->route == PLAIN)
        MPI_Get(own->result, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, own->window);
    else
        Accrue_Get(own->result, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, own->window);
    flush(own);
}

static void fetch_and_add_flush(struct workspace *own)
{
    const int64_t term = own->step;
    if (own->route == PLAIN)
        MPI_Fetch_and_op(&term, own->result, MPI_INT64_T, peer, 0, MPI_SUM, own->window);
    else
        Accrue_Fetch_and_op(&term, own->result, MPI_INT64_T, peer, 0, MPI_SUM, own->window);
    flush(own);
}

static void run_origin(struct workspace *own)
{
    if (rank == ORIGIN)
        origin_act(own);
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
    trial.result_bytes = trial.result_bytes ? trial.result_bytes : size * places;
    /* So that the last word, and waking a helper thread, count for little in a sample. */
    if (contenders->finish)
        trial.least_steps = (int)fmin(256.0 / number, 2e6 / (double)(size * number));
    if (trial_select(&trial, size * number, "%d x %s", number, size_text(size)))
        trial_run(&trial, contenders);
}

/* Square patches of a matrix with rows three times as long. */
static void patches_run(struct trial trial, const struct contender contenders[])
{
    static const int edges[] = {4, 30, 200};
    origin_act = patch_flush;
    for (int i = 0; i < LENGTH(edges); i++) {
        MPI_Type_vector(edges[i], edges[i], 3 * edges[i], MPI_DOUBLE, &patch);
        MPI_Type_commit(&patch);
        trial.result_bytes = doubles_bytes(3L * edges[i] * edges[i]);
        updates_run(trial, contenders, trial.result_bytes / 3, 1);
        MPI_Type_free(&patch);
    }
}

static void fetches_run(struct trial trial, const struct contender contenders[],
                        const char *const groups[2])
{
    static const MPI_Count sizes[] = {8, 200, 4 * KIB, 40008, 256 * KIB, 4 * MIB};
    trial.write = nothing_write;
    trial.group = groups[0];
    origin_act = fetch_and_add_flush;
    updates_run(trial, contenders, 8, 1);
    trial.group = groups[1];
    origin_act = get_flush;
    for (int i = 0; i < LENGTH(sizes); i++)
        updates_run(trial, contenders, sizes[i], 1);
}

static void window_run(enum window window, const char *const groups[7])
{
    static const MPI_Count flushed[] = {8,        24,        200,    KIB, 4 * KIB, 16 * KIB, 40008,
                                        64 * KIB, 256 * KIB, 600008, MIB, 4 * MIB, 32 * MIB};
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
    origin_act = updates_flush;
    for (int i = 0; i < LENGTH(flushed); i++)
        updates_run(trial, waiting, flushed[i], 1);
    trial.group = groups[1];
    for (int i = 0; i < LENGTH(streams); i++)
        updates_run(trial, waiting, streams[i][0], streams[i][1]);
    for (int i = 0; i < LENGTH(notified); i++)
        updates_run((struct trial){.group = groups[2], .window = window}, answering, notified[i],
                    1);
    trial.group = groups[4];
    patches_run(trial, waiting);
    fetches_run(trial, waiting, groups + 5);
    origin_act = updates_flush;
    trial.group = groups[3];
    trial.pause = target_compute;
    updates_run(trial, computing, FORCE_BYTES, 1);
}

void suite_onesided(void)
{
    rank = world_rank();
    window_run(CREATED, (const char *[]){"created: flush", "created: stream", "created: notify",
                                         "created: busy target", "created: patch",
                                         "created: fetch-and-add", "created: get"});
    window_run(ALLOCATED,
               (const char *[]){"allocated: flush", "allocated: stream", "allocated: notify",
                                "allocated: busy target", "allocated: patch",
                                "allocated: fetch-and-add", "allocated: get"});
}
