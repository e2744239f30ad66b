/* The survey's reductions and their hand-written loops. */
#include "reductions.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LOOP(name, element, formula)                                                               \
    static void name(char *restrict to, const char *restrict from, int length)                     \
    {                                                                                              \
        typedef element value;                                                                     \
        for (int i = 0; i < length; i++) {                                                         \
            const value a = ((const value *)from)[i], b = ((value *)to)[i];                        \
            ((value *)to)[i] = (value)(formula);                                                   \
        }                                                                                          \
    }

LOOP(double_sum, double, a + b)
LOOP(double_product, double, (a * b))
LOOP(double_max, double, a > b ? a : b)
LOOP(double_blend, double, a + 0.5 * b)
LOOP(float_sum, float, a + b)
LOOP(complex_sum, double _Complex, a + b)
LOOP(int_sum, unsigned, a + b)
LOOP(int64_max, int64_t, a > b ? a : b)
LOOP(byte_xor, uint8_t, a ^ b)

static void pair_maxloc(char *restrict to, const char *restrict from, int length)
{
    const int *a = (const int *)from;
    int *b = (int *)to;
    for (int i = 0; i < 2 * length; i += 2) {
        const bool wins = a[i] > b[i] || (a[i] == b[i] && a[i + 1] < b[i + 1]);
        b[i + 1] = wins ? a[i + 1] : b[i + 1];
        b[i] = wins ? a[i] : b[i];
    }
}

static void user_blend(void *terms, void *sums, int *length, MPI_Datatype *type)
{
    (void)type;
    double_blend(sums, terms, *length);
}

void reductions_create(struct reduction reductions[REDUCTIONS])
{
    MPI_Op blend;
    MPI_Op_create(user_blend, 0, &blend);
    const struct reduction all[REDUCTIONS] = {
        {"double sum", MPI_DOUBLE, MPI_SUM, double_sum},
        {"double product", MPI_DOUBLE, MPI_PROD, double_product},
        {"double max", MPI_DOUBLE, MPI_MAX, double_max},
        {"float sum", MPI_FLOAT, MPI_SUM, float_sum},
        {"complex sum", MPI_C_DOUBLE_COMPLEX, MPI_SUM, complex_sum},
        {"int sum", MPI_INT, MPI_SUM, int_sum},
        {"int64 max", MPI_INT64_T, MPI_MAX, int64_max},
        {"byte xor", MPI_UINT8_T, MPI_BXOR, byte_xor},
        {"int maxloc", MPI_2INT, MPI_MAXLOC, pair_maxloc},
        {"replace", MPI_DOUBLE, MPI_REPLACE, NULL},
        {"user op", MPI_DOUBLE, blend, double_blend},
    };
    memcpy(reductions, all, sizeof all);
}

void reductions_free(struct reduction reductions[REDUCTIONS])
{
    MPI_Op_free(&reductions[REDUCTIONS - 1].op);
}
