/* The small services that the programs here share. */
#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAGE = 4096 };

static double peak_at_reset;

int world_rank(void)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int world_size(void)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

double world_max(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

double world_sum(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

bool world_check(bool holds, const char *claim)
{
    const bool everywhere = world_max(!holds) == 0;
    world_print("%s: %s\n", everywhere ? "ok" : "FAILED", claim);
    return everywhere;
}

void world_print(const char *format, ...)
{
    if (world_rank() != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vprintf(format, arguments);
    va_end(arguments);
    (void)fflush(stdout);
}

void world_fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "rank %d: %s\n", world_rank(), text);
    /* MPI_Abort can end the launcher before it has passed the message on. */
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

void times_print(const char *way, double exchange_seconds, double total_seconds)
{
    const double exchange = world_max(exchange_seconds), total = world_max(total_seconds);
    world_print("%-18s exchange %8.2f ms, total %8.1f ms\n", way, 1e3 * exchange, 1e3 * total);
}

struct ranks ranks_arrange(MPI_Comm comm)
{
    struct ranks ranks = {.comm = comm};
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Dims_create(size, 3, ranks.shape);
    for (int d = 2, stride = 1; d >= 0; stride *= ranks.shape[d--]) {
        const int parts = ranks.shape[d], place = ranks.place[d] = rank / stride % parts;
        ranks.neighbours[d][0] = rank + ((place + parts - 1) % parts - place) * stride;
        ranks.neighbours[d][1] = rank + ((place + 1) % parts - place) * stride;
    }
    return ranks;
}

int argument_count(int argc, char *const argv[], int position, int fallback, int most)
{
    if (position >= argc)
        return fallback;
    char *end;
    const long value = strtol(argv[position], &end, 10);
    if (*end != '\0' || value < 1 || value > most)
        world_fail("argument %d is \"%s\", not a number from 1 to %d", position, argv[position],
                   most);
    return (int)value;
}

void *memory_allocate(MPI_Count count, size_t size)
{
    const size_t bytes = ((size_t)count * size / PAGE + 1) * PAGE;
    void *memory = aligned_alloc(PAGE, bytes);
    if (!memory)
        world_fail("cannot allocate %zu bytes", bytes);
    return memset(memory, 0, bytes);
}

static double memory_peak(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        world_fail("cannot read /proc/self/status");
    double kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtod(line + strlen(key), NULL);
    (void)fclose(status);
    return kib / 1024;
}

void memory_peak_reset(void)
{
    /* Where Linux refuses this, a rise is seen only once it passes the earlier peak. */
    FILE *control = fopen("/proc/self/clear_refs", "w");
    if (control) {
        (void)fputs("5", control);
        (void)fclose(control);
    }
    peak_at_reset = memory_peak();
}

double memory_peak_rise(void)
{
    const double rise = memory_peak() - peak_at_reset;
    return rise > 0 ? rise : 0;
}

double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* SplitMix64's output function. */
uint64_t random_bits(uint64_t key)
{
    key = (key + 1) * 0x9e3779b97f4a7c15U;
    key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9U;
    key = (key ^ (key >> 27)) * 0x94d049bb133111ebU;
    return key ^ (key >> 31);
}
