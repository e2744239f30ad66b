/* Checks and times one case. Contenders take turns in short samples, since the machine's speed
 * drifts, and each is given the median of its samples. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_ROUNDS = 3,
    AIMED_ROUNDS = 15,
    MAX_ROUNDS = 255,
    MAX_SINGLE_RUNS = 256,
    /* Up to here a rewrite is too brief to skew the ranks, and a run too brief to time alone. */
    BATCH_BYTES = 4096
};

/* A sample this long lets the caches settle; in a longer one the machine drifts. */
static const double longest_sample = 2e-3;
/* A run longer than this finds nothing in cache from the one before, so needs no warming. */
static const double cold_run = 10e-3;

struct entrant {
    void (*run)(void);
    void (*rewrite)(int step);
    double pace; /* wall time for a run, with its rewrite; equal on all ranks */
    double seconds[MAX_ROUNDS];
    int samples;
    bool singly, retired;
};

static int step;
static double clock_offset; /* from rank 0's clock to mine */
static double clock_cost;

static void nothing_rewrite(int unused)
{
    (void)unused;
}

static int doubles_compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_take(double values[], int count)
{
    qsort(values, (size_t)count, sizeof values[0], doubles_compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Asks rank 0 the time. On one host the answer falls inside the round trip: the offset is 0. */
static void clock_align(void)
{
    double quickest = INFINITY;
    for (int i = 0; i < 8; i++) {
        const double asked = clock_now();
        MPI_Barrier(MPI_COMM_WORLD);
        double answer = clock_now();
        MPI_Bcast(&answer, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        const double answered = clock_now();
        if (answered - asked < quickest) {
            quickest = answered - asked;
            clock_offset =
                answer >= asked && answer <= answered ? 0 : asked + quickest / 2 - answer;
        }
    }
    double costs[15];
    for (int i = 0; i < LENGTH(costs); i++) {
        const double before = clock_now();
        costs[i] = clock_now() - before;
    }
    clock_cost = median_take(costs, LENGTH(costs));
}

/* Each run follows its rewrite and a barrier, and lasts from the last rank's start to the last
 * rank's end. So neither the rewrite nor the skew that it causes is counted. */
static double sample_singly(const struct entrant *entrant, int runs)
{
    double times[MAX_SINGLE_RUNS][2];
    for (int i = 0; i < runs; i++) {
        entrant->rewrite(++step);
        MPI_Barrier(MPI_COMM_WORLD);
        times[i][0] = clock_now() - clock_offset;
        entrant->run();
        times[i][1] = clock_now() - clock_offset - clock_cost;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, 2 * runs, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    double total = 0;
    for (int i = 0; i < runs; i++)
        total += times[i][1] - times[i][0];
    return total / runs;
}

/* Runs go back to back under one reading of the clock, less the time of the rewrites alone. */
static double sample_batch(const struct entrant *entrant, int runs)
{
    const double before = clock_now();
    for (int i = 0; i < runs; i++)
        entrant->rewrite(++step);
    const double rewrites = clock_now() - before;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = clock_now();
    for (int i = 0; i < runs; i++) {
        entrant->rewrite(++step);
        entrant->run();
    }
    return world_max(clock_now() - start - rewrites) / runs;
}

static double sample_take(struct entrant *entrant, int runs)
{
    const double start = clock_now();
    const double seconds = (entrant->singly ? sample_singly : sample_batch)(entrant, runs);
    entrant->pace = world_max(clock_now() - start) / runs;
    return fmax(seconds, 1e-9);
}

static void entrant_sample(struct entrant *entrant, double duration)
{
    const double most = entrant->singly ? MAX_SINGLE_RUNS : 1e5;
    const int runs = (int)fmax(1, fmin(most, duration / entrant->pace));
    if (entrant->pace < cold_run)
        sample_take(entrant, 1 + runs / 8);
    entrant->seconds[entrant->samples++] = sample_take(entrant, runs);
}

static uint64_t result_digest(const struct trial *trial)
{
    const unsigned char *bytes = trial->result;
    const size_t size = (size_t)trial->result_bytes;
    uint64_t digest = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        digest += (uint64_t)word * (uint32_t)(at * 0x9e3779b1U + 1);
    }
    return digest;
}

static void result_reset(const struct trial *trial)
{
    doubles_write(trial->result, trial->result_bytes / (MPI_Count)sizeof(double), 0);
    if (trial->result_bytes % (MPI_Count)sizeof(double) != 0)
        world_fail("%s: the result is not a whole number of 8-byte words", trial->label);
}

/* Runs once from a fixed state and returns the result's digest. A long first run is as good a
 * sample as any, and is the only one of a reference that would take the whole case's time. */
static uint64_t entrant_prove(struct entrant *entrant, const struct trial *trial, enum role role)
{
    result_reset(trial);
    step = 0;
    entrant->seconds[0] = sample_take(entrant, 1);
    entrant->retired = role == REFERENCE && entrant->pace > fmax(options.seconds, cold_run);
    entrant->samples = entrant->retired;
    MPI_Barrier(MPI_COMM_WORLD);
    return result_digest(trial);
}

static void entrants_prove(struct entrant entrants[], const struct trial *trial,
                           const struct contender contenders[], int count)
{
    result_reset(trial);
    const uint64_t untouched = result_digest(trial);
    const char *judge = NULL;
    uint64_t expected = 0;
    for (int k = 0; k < count; k++) {
        if (entrants[k].retired)
            continue;
        const uint64_t digest = entrant_prove(&entrants[k], trial, contenders[k].role);
        if (!judge) {
            judge = contenders[k].name;
            expected = digest;
        } else if (contenders[k].role != FLOOR && digest != expected) {
            world_fail("%s: \"%s\" and \"%s\" give different results", trial->label,
                       contenders[k].name, judge);
        }
    }
    if (judge && trial->result && world_max(expected != untouched) == 0)
        world_fail("%s: \"%s\" changed nothing", trial->label, judge);
}

static void entrants_race(struct entrant entrants[], int count)
{
    const double duration = fmin(longest_sample, options.seconds / (count * AIMED_ROUNDS));
    const double start = clock_now();
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (round >= MIN_ROUNDS && world_max(clock_now() - start) > options.seconds)
            break;
        for (int turn = 0; turn < count; turn++) {
            struct entrant *entrant = &entrants[round % 2 ? count - 1 - turn : turn];
            if (!entrant->retired)
                entrant_sample(entrant, duration);
        }
    }
}

void trial_measure(const struct trial *trial, const struct contender contenders[], int count,
                   double medians[])
{
    struct entrant entrants[MAX_CONTENDERS];
    bool rewrites = trial->rewrite;
    for (int k = 0; k < count; k++)
        rewrites = rewrites || contenders[k].rewrite;
    const bool singly = trial->singly || (rewrites && trial->bytes > BATCH_BYTES);
    for (int k = 0; k < count; k++) {
        void (*rewrite)(int) = contenders[k].rewrite ? contenders[k].rewrite : trial->rewrite;
        entrants[k] = (struct entrant){.run = contenders[k].run,
                                       .rewrite = rewrite ? rewrite : nothing_rewrite,
                                       .singly = singly,
                                       .retired = !contenders[k].run || (trial->absent >> k & 1)};
    }
    if (singly)
        clock_align();
    entrants_prove(entrants, trial, contenders, count);
    entrants_race(entrants, count);
    const double scale = 1e6 / fmax(1, trial->operations);
    for (int k = 0; k < count; k++) {
        struct entrant *entrant = &entrants[k];
        medians[k] =
            entrant->samples ? scale * median_take(entrant->seconds, entrant->samples) : NAN;
    }
}
