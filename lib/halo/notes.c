/* Growing and sorting arrays of notes. */
#include "halo/notes.h"

#include <stdlib.h>
#include <string.h>

/* A short array would spend its time on the counters of a wide digit. */
enum { NARROW_DIGIT = 6, WIDE_DIGIT = 11, WIDE_FROM = 2048 };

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
static uint64_t notes_unsorted_bits(const struct notes *notes, enum note_field field)
{
    uint64_t bits = 0;
    bool unsorted = false;
    for (int64_t i = 1; i < notes->count; i++) {
        const int64_t before = note_get(&notes->items[i - 1], field);
        const int64_t after = note_get(&notes->items[i], field);
        bits |= (uint64_t)(before ^ after);
        unsorted |= before > after;
    }
    return unsorted ? bits : 0;
}

static void notes_sort_digit(const struct notes *from, struct note into[], enum note_field field,
                             int shift, int64_t mask)
{
    int64_t places[(1 << WIDE_DIGIT) + 1];
    memset(places, 0, (size_t)(mask + 2) * sizeof *places);
    for (int64_t i = 0; i < from->count; i++)
        places[(note_get(&from->items[i], field) >> shift & mask) + 1]++;
    for (int64_t digit = 1; digit <= mask; digit++)
        places[digit] += places[digit - 1];
    for (int64_t i = 0; i < from->count; i++)
        into[places[note_get(&from->items[i], field) >> shift & mask]++] = from->items[i];
}

int notes_sort(struct notes *notes, enum note_field field)
{
    uint64_t bits = notes_unsorted_bits(notes, field);
    if (!bits)
        return MPI_SUCCESS;
    struct notes spare = {.count = notes->count};
    TRY(notes_reserve(&spare, notes->count));
    const int64_t mask = (1 << (notes->count < WIDE_FROM ? NARROW_DIGIT : WIDE_DIGIT)) - 1;
    while (bits) {
        const int shift = __builtin_ctzll(bits);
        notes_sort_digit(notes, spare.items, field, shift, mask);
        bits &= ~((uint64_t)mask << shift);
        const struct notes sorted = spare;
        spare = *notes;
        *notes = sorted;
    }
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
