/* The hand-written loops of the baselines, and the writes that start a step. */
#ifndef ACCRUE_BENCH_LOOPS_H
#define ACCRUE_BENCH_LOOPS_H

#include "../support.h"

/* Small whole numbers, so that sums are exact in any order. They differ by rank and by step. */
void doubles_write(double *values, MPI_Count count, int step);

/* result[i] = terms[i] op result[i] */
typedef void reduce_loop(void *restrict result, const void *restrict terms, int count);
reduce_loop double_sum, double_product, double_max, double_blend, float_sum, complex_sum, int_sum,
    int64_max, byte_xor, pair_maxloc;

/* Part of an array of doubles: listed entries, or else a box of a cube in C order. */
struct part {
    int *list;
    int entries, width; /* an entry is 1 or 3 doubles wide, except for part_add */
    bool floats;        /* which also takes up to 16 values, and these in place of doubles */
    int edge, start[3], size[3];
};

/* One entry in each `spacing`, the same on all ranks for one seed. Free its list. */
struct part part_create(int entries, int width, int spacing, bool shuffled, int seed);
int part_doubles(const struct part *part);
void part_write(double *array, const struct part *part, int step);
void part_pack(double *restrict packed, const double *restrict array, const struct part *part);
void part_add(double *restrict array, const double *restrict packed, const struct part *part);
/* Both the part and its copy `distance` doubles on become their sum. */
void part_fold(double *array, const struct part *part, int distance);

#endif
