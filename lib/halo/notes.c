/* Growing and sorting arrays of notes. */
#include "halo/notes.h"

#include "util/base.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS_MAX = 11, INSERTION_MAX = 24 };

int notes_reserve(struct notes *notes, int64_t capacity)
{
    if (capacity <= notes->capacity)
        return MPI_SUCCESS;
    struct note *items = realloc(notes->items, (size_t)capacity * sizeof *items);
    if (!items)
        return error_no_memory("planning a halo");
    notes->items = items;
    notes->capacity = capacity;
    return MPI_SUCCESS;
}

void notes_free(struct notes *notes)
{
    free(notes->items);
    *notes = (struct notes){0};
}

/* The bits in which the notes differ, or none if they are in order already. */
static uint64_t unsorted_bits(const struct note notes[], int64_t count, enum note_field field)
{
    uint64_t bits = 0;
    bool unsorted = false;
    for (int64_t i = 1; i < count; i++) {
        const int64_t before = note_get(&notes[i - 1], field), after = note_get(&notes[i], field);
        bits |= (uint64_t)(before ^ after);
        unsorted |= before > after;
    }
    return unsorted ? bits : 0;
}

static void sort_by_insertion(const struct note from[], struct note into[], int64_t count,
                              enum note_field field)
{
    for (int64_t i = 0; i < count; i++) {
        const struct note note = from[i];
        int64_t at = i;
        for (; at > 0 && note_get(&into[at - 1], field) > note_get(&note, field); at--)
            into[at] = into[at - 1];
        into[at] = note;
    }
}

struct digit {
    enum note_field field;
    int shift;
    int64_t mask;
};

static int64_t digit_of(struct digit digit, const struct note *note)
{
    return note_get(note, digit.field) >> digit.shift & digit.mask;
}

/* Gives the length of the longest run with one digit. */
OUT_OF_LINE static int64_t sort_by_digit(const struct note from[], struct note into[],
                                         int64_t count, struct digit digit)
{
    int64_t places[(1 << DIGIT_BITS_MAX) + 1], longest = 0;
    memset(places, 0, (size_t)(digit.mask + 2) * sizeof *places);
    for (int64_t i = 0; i < count; i++)
        places[digit_of(digit, &from[i]) + 1]++;
    for (int64_t value = 1; value <= digit.mask + 1; value++) {
        longest = max64(longest, places[value]);
        places[value] += places[value - 1];
    }
    for (int64_t i = 0; i < count; i++)
        into[places[digit_of(digit, &from[i])]++] = from[i];
    return longest;
}

static int bit_length(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

/* Highest digit first, so that after one pass over memory the rest is done in cache. */
// NOLINTNEXTLINE(misc-no-recursion): one call for each digit
static void sort_with_spare(struct note notes[], struct note spare[], int64_t count,
                            enum note_field field)
{
    if (count <= INSERTION_MAX) {
        sort_by_insertion(notes, notes, count, field);
        return;
    }
    const uint64_t bits = unsorted_bits(notes, count, field);
    if (!bits)
        return;
    const int width =
        (int)min64(min64(bit_length(bits), bit_length((uint64_t)count)), DIGIT_BITS_MAX);
    const struct digit digit = {field, bit_length(bits) - width, (1 << width) - 1};
    if (sort_by_digit(notes, spare, count, digit) <= INSERTION_MAX || digit.shift == 0) {
        sort_by_insertion(spare, notes, count, field);
        return;
    }
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && digit_of(digit, &spare[end]) == digit_of(digit, &spare[first]))
            end++;
        memcpy(notes + first, spare + first, (size_t)(end - first) * sizeof *notes);
        sort_with_spare(notes + first, spare + first, end - first, field);
    }
}

int notes_sort(struct notes *notes, enum note_field field)
{
    struct notes spare = {0};
    if (notes->count > INSERTION_MAX)
        TRY(notes_reserve(&spare, notes->count));
    sort_with_spare(notes->items, spare.items, notes->count, field);
    notes_free(&spare);
    return MPI_SUCCESS;
}

void notes_keep_distinct_ranks(struct notes *notes)
{
    int64_t kept = 0;
    for (int64_t first = 0; first < notes->count; first = notes_run_end(notes, first, NOTE_RANK))
        notes->items[kept++] = notes->items[first];
    notes->count = kept;
}
