/* The baselines' loops. Each is compiled apart for the short widths that a real code would know at
 * compile time. */
#include "bench.h"

#define SPECIALISED static inline __attribute__((always_inline))

#define LOOP(name, element, formula)                                                               \
    void name(void *restrict result, const void *restrict terms, int count)                        \
    {                                                                                              \
        typedef element value;                                                                     \
        for (int i = 0; i < count; i++) {                                                          \
            const value a = ((const value *)terms)[i], b = ((value *)result)[i];                   \
            ((value *)result)[i] = (value)(formula);                                               \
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

void pair_maxloc(void *restrict result, const void *restrict terms, int count)
{
    const int *a = terms;
    int *b = result;
    for (ptrdiff_t i = 0; i < count; i++) {
        const int value = a[2 * i], place = a[2 * i + 1], best = b[2 * i], held = b[2 * i + 1];
        const int lower = place < held ? place : held;
        b[2 * i] = value > best ? value : best;
        b[2 * i + 1] = value > best ? place : value == best ? lower : held;
    }
}

enum move { WRITE, PACK, ADD, FOLD };

SPECIALISED void run_fold(double *restrict low, double *restrict high, int width)
{
    for (int i = 0; i < width; i++)
        low[i] = high[i] = low[i] + high[i];
}

/* Moves the run that is `spread` doubles into the array and `dense` into the packed data. `extra`
 * is a write's first value, or a fold's distance. */
SPECIALISED void run_move(double *restrict to, const double *restrict from, ptrdiff_t spread,
                          ptrdiff_t dense, int width, int extra, enum move move)
{
    if (move == WRITE)
        for (int i = 0; i < width; i++)
            to[spread + i] = ((extra + (int)dense + i) & 1023) + 1;
    else if (move == PACK)
        for (int i = 0; i < width; i++)
            to[dense + i] = from[spread + i];
    else if (move == ADD)
        for (int i = 0; i < width; i++)
            to[spread + i] += from[dense + i];
    else
        run_fold(to + spread, to + spread + extra, width);
}

SPECIALISED void rows_walk(double *to, const double *from, struct part box, int width, int extra,
                           enum move move)
{
    ptrdiff_t dense = 0;
    for (ptrdiff_t i = box.start[0]; i < box.start[0] + box.size[0]; i++) {
        ptrdiff_t spread = (i * box.edge + box.start[1]) * box.edge + box.start[2];
        for (int j = 0; j < box.size[1]; j++, spread += box.edge, dense += width)
            run_move(to, from, spread, dense, width, extra, move);
    }
}

SPECIALISED void part_walk(double *to, const double *from, struct part part, int extra,
                           enum move move)
{
    if (part.list && part.width == 1)
        for (ptrdiff_t i = 0; i < part.entries; i++)
            run_move(to, from, part.list[i], i, 1, extra, move);
    else if (part.list)
        for (ptrdiff_t i = 0; i < part.entries; i++)
            run_move(to, from, 3 * (ptrdiff_t)part.list[i], 3 * i, 3, extra, move);
    else if (part.size[2] == 1)
        rows_walk(to, from, part, 1, extra, move);
    else if (part.size[2] == 2)
        rows_walk(to, from, part, 2, extra, move);
    else if (part.size[2] == 4)
        rows_walk(to, from, part, 4, extra, move);
    else
        rows_walk(to, from, part, part.size[2], extra, move);
}

static int first_value(int step)
{
    return (step & 0xffff) * 3 + peer * 7;
}

void doubles_write(double *values, MPI_Count count, int step)
{
    run_move(values, NULL, 0, 0, (int)count, first_value(step), WRITE);
}

void part_write(double *array, const struct part *part, int step)
{
    part_walk(array, NULL, *part, first_value(step), WRITE);
}

void part_pack(double *restrict packed, const double *restrict array, const struct part *part)
{
    part_walk(packed, array, *part, 0, PACK);
}

#define ENTRIES_ADD(type, width)                                                                   \
    for (ptrdiff_t i = 0; i < part.entries; i++)                                                   \
        for (int v = 0; v < (width); v++)                                                          \
    ((type *)array)[(width) * (ptrdiff_t)part.list[i] + v] += ((const type *)packed)[(width)*i + v]

SPECIALISED void entries_add(void *restrict array, const void *restrict packed, struct part part,
                             int width)
{
    if (part.width != width)
        return;
    if (part.floats)
        ENTRIES_ADD(float, width);
    else
        ENTRIES_ADD(double, width);
}

void part_add(double *restrict array, const double *restrict packed, const struct part *part)
{
    if (!part->list) {
        part_walk(array, packed, *part, 0, ADD);
        return;
    }
#define FOUR_WIDTHS(last)                                                                          \
    entries_add(array, packed, *part, (last)-3), entries_add(array, packed, *part, (last)-2),      \
        entries_add(array, packed, *part, (last)-1), entries_add(array, packed, *part, last)
    FOUR_WIDTHS(4), FOUR_WIDTHS(8), FOUR_WIDTHS(12), FOUR_WIDTHS(16);
}

void part_fold(double *array, const struct part *part, int distance)
{
    part_walk(array, NULL, *part, distance, FOLD);
}

int part_doubles(const struct part *part)
{
    return part->list ? part->entries * part->width : part->size[0] * part->size[1] * part->size[2];
}

struct part part_create(int entries, int width, int spacing, bool shuffled, int seed)
{
    int *list = memory_allocate(entries, sizeof(int));
    for (int i = 0; i < entries; i++) {
        const uint64_t bits = random_bits((uint64_t)seed << 32 | (uint64_t)i);
        const int place = shuffled ? (int)((bits >> 32) % ((uint64_t)i + 1)) : i;
        list[i] = list[place];
        list[place] = i * spacing + (int)(bits % (uint64_t)spacing);
    }
    return (struct part){.list = list, .entries = entries, .width = width};
}
