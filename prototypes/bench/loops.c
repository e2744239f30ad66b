/* The baselines' loops. Each is compiled apart for the short widths that a real code would know at
 * compile time. */
#include "loops.h"

#include "bench.h"

#define SPECIALISED static inline __attribute__((always_inline))

enum action { PACK, ADD, STORE, FOLD };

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

SPECIALISED void run_move(double *restrict to, const double *restrict from, ptrdiff_t spread,
                          ptrdiff_t dense, int width, enum action action)
{
    for (int i = 0; i < width; i++) {
        if (action == PACK)
            to[dense + i] = from[spread + i];
        else if (action == STORE)
            to[spread + i] = from[dense + i];
        else
            to[spread + i] += from[dense + i];
    }
}

SPECIALISED void list_walk(double *restrict to, const double *restrict from, const int list[],
                           int count, int width, enum action action)
{
    if (width == 1)
        for (ptrdiff_t i = 0; i < count; i++)
            run_move(to, from, list[i], i, 1, action);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            run_move(to, from, 3 * (ptrdiff_t)list[i], 3 * i, 3, action);
}

void list_pack(double *restrict packed, const double *restrict array, const int list[], int count,
               int width)
{
    list_walk(packed, array, list, count, width, PACK);
}

void list_add(double *restrict array, const double *restrict packed, const int list[], int count,
              int width)
{
    list_walk(array, packed, list, count, width, ADD);
}

void list_store(double *restrict array, const double *restrict packed, const int list[], int count,
                int width)
{
    list_walk(array, packed, list, count, width, STORE);
}

int *list_create(int count, int spacing, bool shuffled, int seed)
{
    int *list = memory_allocate(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        const uint64_t bits = random_bits((uint64_t)seed << 32 | (uint64_t)i);
        const int place = shuffled ? (int)((bits >> 32) % ((uint64_t)i + 1)) : i;
        list[i] = list[place];
        list[place] = i * spacing + (int)(bits % (uint64_t)spacing);
    }
    return list;
}

int box_count(const struct box *box)
{
    return box->size[0] * box->size[1] * box->size[2];
}

SPECIALISED void run_fold(double *restrict low, double *restrict high, int width)
{
    for (int i = 0; i < width; i++)
        low[i] = high[i] = low[i] + high[i];
}

SPECIALISED void rows_walk(double *to, const double *from, struct box box, int distance, int width,
                           enum action action)
{
    ptrdiff_t dense = 0;
    for (ptrdiff_t i = box.start[0]; i < box.start[0] + box.size[0]; i++) {
        ptrdiff_t spread = (i * box.edge + box.start[1]) * box.edge + box.start[2];
        for (int j = 0; j < box.size[1]; j++, spread += box.edge, dense += width) {
            if (action == FOLD)
                run_fold(to + spread, to + spread + distance, width);
            else
                run_move(to, from, spread, dense, width, action);
        }
    }
}

SPECIALISED void box_walk(double *to, const double *from, const struct box *box, int distance,
                          enum action action)
{
    if (box->size[2] == 1)
        rows_walk(to, from, *box, distance, 1, action);
    else if (box->size[2] == 2)
        rows_walk(to, from, *box, distance, 2, action);
    else if (box->size[2] == 4)
        rows_walk(to, from, *box, distance, 4, action);
    else
        rows_walk(to, from, *box, distance, box->size[2], action);
}

void box_pack(double *restrict packed, const double *restrict array, const struct box *box)
{
    box_walk(packed, array, box, 0, PACK);
}

void box_add(double *restrict array, const double *restrict packed, const struct box *box)
{
    box_walk(array, packed, box, 0, ADD);
}

void box_store(double *restrict array, const double *restrict packed, const struct box *box)
{
    box_walk(array, packed, box, 0, STORE);
}

void box_fold(double *array, const struct box *box, int distance)
{
    box_walk(array, array, box, distance, FOLD);
}
