/* Scratch for a shape whose few blocks lie terabytes apart. */
#include "data/islands.h"

#include "util/base.h"
#include "util/list.h"

#include <sys/mman.h>

/* An island is a whole number of pages on any processor. */
enum { ISLAND = 64 * KIB, NEAREST_SHIFT_BITS = 24, FARTHEST_SHIFT_BITS = 44 };

static void islands_add(struct islands *islands, uintptr_t start)
{
    int i = 0;
    while (i < islands->count && islands->starts[i] != start)
        i++;
    if (i == islands->count && islands->count++ < ISLANDS_MAX)
        islands->starts[i] = start;
}

static void islands_visit(struct cursor *cursor, const struct run *run, int64_t offset,
                          int64_t position)
{
    (void)position;
    struct islands *islands = container_of(cursor, struct islands, cursor);
    for (int64_t i = 0; i < run->count; i++) {
        const uintptr_t block = islands->buffer + (uintptr_t)(offset + run_place(run, i));
        for (uintptr_t start = block - block % ISLAND;
             start < block + (uintptr_t)run->bytes && islands->count <= ISLANDS_MAX;
             start += ISLAND)
            islands_add(islands, start);
    }
}

static char *island_address(const struct islands *islands, int index)
{
    return address_add(NULL, (int64_t)(islands->starts[index] + islands->shift));
}

static void unmap_first(const struct islands *islands, int count)
{
    for (int i = 0; i < count; i++)
        munmap(island_address(islands, i), ISLAND);
}

/* The address is only a hint, which the kernel takes if nothing is there. */
static bool islands_try(struct islands *islands, uintptr_t shift)
{
    islands->shift = shift;
    for (int i = 0; i < islands->count; i++) {
        char *wanted = island_address(islands, i);
        char *got =
            mmap(wanted, ISLAND, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (got == wanted)
            continue;
        if (got != MAP_FAILED)
            munmap(got, ISLAND);
        unmap_first(islands, i);
        return false;
    }
    return true;
}

bool islands_map(struct islands *islands, const struct shape *shape, const char *buffer,
                 char **twin)
{
    islands->cursor = (struct cursor){.visit = islands_visit};
    islands->buffer = (uintptr_t)buffer;
    islands->count = 0;
    cursor_walk(&islands->cursor, shape, 0, shape->size);
    for (int bits = FARTHEST_SHIFT_BITS; bits >= NEAREST_SHIFT_BITS; bits--) {
        const uintptr_t distance = (uintptr_t)(UINT64_C(1) << bits);
        if (islands->count <= ISLANDS_MAX &&
            (islands_try(islands, -distance) || islands_try(islands, distance))) {
            *twin = address_add(buffer, (int64_t)islands->shift);
            return true;
        }
    }
    return false;
}

void islands_unmap(const struct islands *islands)
{
    unmap_first(islands, islands->count);
}
