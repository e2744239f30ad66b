/* Spills and their pieces. */
#include "data/spill.h"

#include "util/base.h"
#include "util/pool.h"
#include "util/stats.h"

#include <string.h>

enum { PREVIOUS, NEXT };

struct piece *piece_new(int64_t offset, int64_t room)
{
    struct piece *piece = pool_get(&engine_pool, (int64_t)sizeof *piece + room);
    if (piece)
        *piece = (struct piece){
            .offset = offset,
            .room = min64(pool_room(piece) - (int64_t)sizeof *piece, max64(room, PIECE_MAX))};
    return piece;
}

void piece_free(struct piece *piece)
{
    stats_buffer(-piece->bytes);
    pool_put(&engine_pool, piece);
}

/* Searches from the end, since pieces come in order or nearly so. */
static void spill_insert(struct spill *spill, struct piece *piece)
{
    struct piece *previous = spill->last, *next = NULL;
    for (; previous && previous->offset > piece->offset; previous = previous->links[PREVIOUS])
        next = previous;
    piece->links[PREVIOUS] = previous;
    piece->links[NEXT] = next;
    *(previous ? &previous->links[NEXT] : &spill->first) = piece;
    *(next ? &next->links[PREVIOUS] : &spill->last) = piece;
}

static struct piece *spill_remove_first(struct spill *spill)
{
    struct piece *piece = spill->first;
    spill->first = piece->links[NEXT];
    *(spill->first ? &spill->first->links[PREVIOUS] : &spill->last) = NULL;
    return piece;
}

char *spill_reserve(struct spill *spill, int64_t offset, int64_t bytes)
{
    struct piece *piece = spill->last;
    const bool follows = piece && piece->offset + piece->bytes == offset;
    if (!follows || piece->skipped + piece->bytes + bytes > piece->room) {
        /* Small packets of one long stream share ever larger pieces. */
        const bool is_small = follows && bytes < PIECE_MAX / 8;
        piece =
            piece_new(offset, is_small ? min64(max64(bytes, 2 * piece->room), PIECE_MAX) : bytes);
        if (!piece)
            return NULL;
        spill_insert(spill, piece);
    }
    char *end = piece->data + piece->skipped + piece->bytes;
    piece->bytes += bytes;
    stats_buffer(bytes);
    return end;
}

OUT_OF_LINE bool spill_put(struct spill *spill, int64_t offset, const char *data, int64_t bytes)
{
    for (int64_t done = 0; done < bytes; done += PIECE_MAX) {
        const int64_t part = min64(bytes - done, PIECE_MAX);
        char *room = spill_reserve(spill, offset + done, part);
        if (!room)
            return false;
        memcpy(room, data + done, (size_t)part);
    }
    return true;
}

void spill_consume(struct spill *spill, int64_t bytes)
{
    struct piece *piece = spill->first;
    if (bytes == piece->bytes) {
        piece_free(spill_remove_first(spill));
        return;
    }
    piece->offset += bytes;
    piece->skipped += bytes;
    piece->bytes -= bytes;
    stats_buffer(-bytes);
}

void spill_merge(struct spill *spill, struct spill *from)
{
    while (from->first)
        spill_insert(spill, spill_remove_first(from));
}
