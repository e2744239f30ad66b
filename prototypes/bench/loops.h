/* The hand-written loops of the baselines, and the index lists that they walk. */
#ifndef ACCRUE_BENCH_LOOPS_H
#define ACCRUE_BENCH_LOOPS_H

#include "../support.h"

/* Part of a cubic array of doubles in C order. */
struct box {
    int edge; /* of the array */
    int start[3], size[3];
};

/* Small whole numbers, so that sums are exact in any order. They differ by rank and by step. */
void doubles_write(double *values, MPI_Count count, int step);
void doubles_add(double *restrict sums, const double *restrict terms, MPI_Count count);

/* Entry i of `packed` goes with entry list[i] of `array`. An entry is 1 or 3 doubles wide. */
void list_pack(double *restrict packed, const double *restrict array, const int list[], int count,
               int width);
void list_add(double *restrict array, const double *restrict packed, const int list[], int count,
              int width);
void list_store(double *restrict array, const double *restrict packed, const int list[], int count,
                int width);

/* `count` different indices below count * spacing, the same on all ranks. Use free. */
int *list_create(int count, int spacing, bool shuffled, int seed);

int box_count(const struct box *box);
void box_pack(double *restrict packed, const double *restrict array, const struct box *box);
void box_add(double *restrict array, const double *restrict packed, const struct box *box);
void box_store(double *restrict array, const double *restrict packed, const struct box *box);
/* Both the box and its copy `distance` doubles on become their sum. */
void box_fold(double *array, const struct box *box, int distance);

#endif
