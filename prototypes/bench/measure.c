/* Checks, times and prints one case. A step includes the write of what it sends: once another core
 * has read a buffer, its owner's next write is slower, and a timer around the call would miss that.
 * The machine's speed drifts, so contenders take turns, and a gain is the median over the rounds.
 */
#include "bench.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_ROUNDS = 3, AIMED_ROUNDS = 15, MAX_ROUNDS = 255, LONG_BYTES = 1 << 20 };

/* A sample this long lets the caches settle; in a longer one the machine drifts. */
static const double longest_sample = 2e-3;
/* A step longer than this finds nothing in cache from the one before, so needs no warming. */
static const double cold_step = 10e-3;

struct entrant {
    const struct contender *contender;
    struct workspace own;
    double pace; /* wall time of a step; equal on all ranks */
    double samples[MAX_ROUNDS];
    double value; /* microseconds, or MiB */
};

static const struct trial *trial;
static struct entrant entrants[MAX_CONTENDERS];
static int count, rounds;

void compute_for(double seconds)
{
    for (const double end = clock_now() + seconds; clock_now() < end;)
        continue;
}

static int doubles_compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Over the rounds, of one entrant's samples, or of their ratios to another's. */
static double samples_median(const struct entrant *entrant, const struct entrant *divisor)
{
    double values[MAX_ROUNDS];
    for (int i = 0; i < rounds; i++)
        values[i] = entrant->samples[i] / (divisor ? divisor->samples[i] : 1);
    qsort(values, (size_t)rounds, sizeof values[0], doubles_compare);
    return (values[(rounds - 1) / 2] + values[rounds / 2]) / 2;
}

/* Microseconds a step on the slowest rank, for steps that run back to back. */
static double sample_take(struct entrant *entrant, int steps)
{
    struct workspace *own = &entrant->own;
    MPI_Barrier(MPI_COMM_WORLD);
    const double before = clock_now();
    if (trial->pause)
        trial->pause(own);
    const double start = clock_now();
    for (int i = 0; i < steps; i++) {
        own->step++;
        if (trial->write)
            trial->write(own);
        else
            doubles_write(own->source, trial->bytes / doubles_bytes(1), own->step);
        entrant->contender->run(own);
    }
    if (entrant->contender->finish)
        entrant->contender->finish(own);
    const double end = clock_now();
    entrant->pace = world_max(end - before) / steps;
    return 1e6 * world_max(end - start) / steps;
}

static uint64_t result_digest(const struct workspace *own)
{
    const unsigned char *bytes = (const unsigned char *)own->result;
    const size_t size = (size_t)trial_result_bytes(trial);
    uint64_t digest = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        digest += (uint64_t)word * (uint32_t)(at * 0x9e3779b1U + 1);
    }
    return digest;
}

/* Takes two steps from a fixed state, since the second can take a path that the first prepared.
 * They also leave every page resident. */
static void entrant_prove(struct entrant *entrant)
{
    static uint64_t expected;
    struct workspace *own = &entrant->own;
    doubles_write(own->result, trial_result_bytes(trial) / doubles_bytes(1), 0);
    const uint64_t untouched = result_digest(own);
    if (trial->memory) {
        /* Otherwise memory that was freed earlier would be used again unseen. */
        malloc_trim(0);
        memory_peak_reset();
        sample_take(entrant, 1);
        entrant->value = world_max(memory_peak_rise());
    } else {
        sample_take(entrant, 1);
        sample_take(entrant, 1);
    }
    if (trial->check) {
        trial->check(own);
        return;
    }
    const uint64_t digest = result_digest(own);
    if (entrant == entrants)
        expected = digest;
    if (digest != expected)
        world_fail("%s, %s: \"%s\" and \"%s\" give different results", trial->group, trial->label,
                   entrant->contender->name, entrants->contender->name);
    if (world_max(digest != untouched) == 0)
        world_fail("%s, %s: a step changes nothing", trial->group, trial->label);
}

static void entrants_race(void)
{
    const double duration = fmin(longest_sample, options.seconds / (count * AIMED_ROUNDS));
    const double start = clock_now();
    for (rounds = 0; rounds < MAX_ROUNDS; rounds++) {
        if (rounds >= MIN_ROUNDS && world_max(clock_now() - start) > options.seconds)
            break;
        for (int turn = 0; turn < count; turn++) {
            struct entrant *entrant = &entrants[rounds % 2 ? count - 1 - turn : turn];
            const double fit = trial->pause ? 1 : fmin(1e5, duration / entrant->pace);
            const int steps = (int)fmax(fmax(1, trial->least_steps), fit);
            if (entrant->pace < cold_step)
                sample_take(entrant, 2 + steps / 8);
            entrant->samples[rounds] = sample_take(entrant, steps);
        }
    }
    for (int k = 0; k < count; k++)
        entrants[k].value = samples_median(&entrants[k], NULL);
}

static void row_print(const struct entrant *entrant, bool huge, const char *against, double gain)
{
    world_print("%s,%s,%s,%lld,%s,%s,%.4g,%s,", options.suite, trial->group, trial->label,
                (long long)trial->bytes, huge ? "huge" : "small", entrant->contender->name,
                entrant->value, trial->memory ? "MiB" : "us");
    if (against)
        world_print("%s,%.4g\n", against, gain);
    else
        world_print(",\n");
}

/* A row for each comparison, or one with no gain for a contender that is compared with nothing. */
static void entrant_print(const struct entrant *entrant, bool huge)
{
    const struct contender *contender = entrant->contender;
    const struct entrant *best = NULL, *rival = NULL;
    for (const struct entrant *other = entrants; !trial->memory && other < entrants + count;
         other++) {
        if (contender->role == SUBJECT && other->contender->role == BASELINE &&
            (!best || other->value < best->value))
            best = other;
        if (contender->versus && strcmp(contender->versus, other->contender->name) == 0)
            rival = other;
    }
    if (best)
        row_print(entrant, huge, "baseline", samples_median(best, entrant));
    if (rival)
        row_print(entrant, huge, contender->versus, samples_median(rival, entrant));
    if (!best && !rival)
        row_print(entrant, huge, trial->earlier > 0 ? "baseline" : NULL,
                  trial->earlier / entrant->value);
}

static void pages_measure(bool huge)
{
    bool granted = true;
    for (int k = 0; k < count; k++) {
        granted &= workspace_create(&entrants[k].own, trial, entrants[k].contender, huge);
        entrant_prove(&entrants[k]);
        if (trial->memory)
            workspace_free(&entrants[k].own, trial);
    }
    if (granted && !trial->memory)
        entrants_race();
    for (int k = 0; k < count; k++) {
        if (granted)
            entrant_print(&entrants[k], huge);
        if (!trial->memory)
            workspace_free(&entrants[k].own, trial);
    }
    if (!granted && world_rank() == 0)
        (void)fprintf(stderr, "%s, %s: no huge pages, so no rows\n", trial->group, trial->label);
}

double trial_run(const struct trial *next, const struct contender contenders[])
{
    trial = next;
    for (count = 0; count < MAX_CONTENDERS && contenders[count].name; count++)
        entrants[count].contender = &contenders[count];
    pages_measure(false);
    const double value = entrants[0].value;
    /* The kernel's copy between processes, which MPI uses, is much faster on huge pages. */
    if (trial->bytes >= LONG_BYTES && !trial->small_pages && !trial->memory &&
        trial->window != ALLOCATED)
        pages_measure(true);
    return value;
}
