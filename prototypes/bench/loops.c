/* The loops over doubles that all suites use, in a file of their own so that none is elided. */
#include "bench.h"

void doubles_write(double *values, MPI_Count count, int step)
{
    const int start = (step & 0xffff) * 3 + peer * 7;
    for (int i = 0; i < (int)count; i++)
        values[i] = ((start + i) & 1023) + 1;
}

void doubles_add(double *restrict sums, const double *restrict terms, MPI_Count count)
{
    for (MPI_Count i = 0; i < count; i++)
        sums[i] += terms[i];
}
