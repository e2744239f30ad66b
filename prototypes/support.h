/* What the programs here share: checks, a grid of ranks, memory, a clock and random numbers.
 *
 * They all keep MPI's default error handler, which ends the job with a message on any failed MPI
 * or Accrue call, so they do not look at return codes. */
#ifndef ACCRUE_PROTOTYPES_SUPPORT_H
#define ACCRUE_PROTOTYPES_SUPPORT_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((MPI_Count)1 << 10)
#define MIB ((MPI_Count)1 << 20)
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

int world_rank(void);
int world_size(void);

/* Collective: the largest of the ranks' values, and their sum. */
double world_max(double value);
double world_sum(double value);

/* Collective. Prints the claim with "ok" if it holds on every rank, else "FAILED". */
bool world_check(bool holds, const char *claim);

/* printf on rank 0. */
__attribute__((format(printf, 1, 2))) void world_print(const char *format, ...);

/* Ends the job with a message and a non-zero status. */
__attribute__((format(printf, 1, 2))) _Noreturn void world_fail(const char *format, ...);

/* Collective. Prints a row with the slowest rank's times. */
void times_print(const char *way, double exchange_seconds, double total_seconds);

/* A communicator's ranks as a periodic 3-D grid, with the most along axis 0. */
struct ranks {
    MPI_Comm comm;
    int shape[3], place[3];
    int neighbours[3][2]; /* at each axis's low end and high end */
};

struct ranks ranks_arrange(MPI_Comm comm);

/* argv[position] as a number from 1 to `most`, or `fallback` if there are too few arguments. */
int argument_count(int argc, char *const argv[], int position, int fallback, int most);

/* Zeroed, page-aligned and already resident, so that no timing pays for a page fault. Use free. */
void *memory_allocate(MPI_Count count, size_t size);

/* How far this process's peak resident memory has risen since the last reset, in MiB. */
void memory_peak_reset(void);
double memory_peak_rise(void);

/* Seconds on a clock that all processes of one host share, which MPI_Wtime need not be. */
double clock_now(void);

/* Well-mixed bits that depend only on the key, so every rank can compute the same ones. */
uint64_t random_bits(uint64_t key);

#endif
