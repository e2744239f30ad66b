/* Notes are the small records from which plans are worked out. They sort in linear time. */
#ifndef ACCRUE_HALO_NOTES_H
#define ACCRUE_HALO_NOTES_H

#include "util/error.h"

#include <stdint.h>

/* Each user says what `key` and `value` mean. */
struct note {
    int64_t key;
    int32_t rank;
    int32_t value;
};

/* All zeros is empty. */
struct notes {
    struct note *items;
    int64_t count, capacity;
};

enum note_field { NOTE_KEY, NOTE_RANK };

int notes_reserve(struct notes *notes, int64_t capacity);
void notes_free(struct notes *notes);

/* Stable. The field must not be negative. */
int notes_sort(struct notes *notes, enum note_field field);

/* Keeps the first of each run of notes with one rank. */
void notes_keep_distinct_ranks(struct notes *notes);

static inline int notes_add(struct notes *notes, int64_t key, int rank, int value)
{
    if (notes->count == notes->capacity)
        TRY(notes_reserve(notes, 2 * notes->capacity + 16));
    notes->items[notes->count++] = (struct note){key, rank, value};
    return MPI_SUCCESS;
}

static inline int64_t note_get(const struct note *note, enum note_field field)
{
    return field == NOTE_KEY ? note->key : note->rank;
}

/* Where the run of notes that agree with note `first` in `field` ends. */
static inline int64_t notes_run_end(const struct notes *notes, int64_t first, enum note_field field)
{
    const int64_t wanted = note_get(&notes->items[first], field);
    int64_t end = first + 1;
    while (end < notes->count && note_get(&notes->items[end], field) == wanted)
        end++;
    return end;
}

#endif
