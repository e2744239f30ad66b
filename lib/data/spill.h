/* The one kind of holding buffer: pieces of a stream that cannot be used yet. Under the lock. */
#ifndef ACCRUE_DATA_SPILL_H
#define ACCRUE_DATA_SPILL_H

#include <stdbool.h>
#include <stdint.h>

/* Bytes [offset, offset + bytes) of a stream, which lie at data + skipped. */
struct piece {
    struct piece *links[2]; /* previous and next in a spill; children in a sink's tree */
    int64_t offset, bytes;
    int64_t room;
    int64_t skipped;
    char data[];
};

/* The most that a piece of a spill holds. */
enum { PIECE_MAX = 64 << 10 };

/* An empty piece with at least that much room, or NULL. Whoever changes `bytes` tells
   stats_buffer; piece_free takes off what is left. */
struct piece *piece_new(int64_t offset, int64_t room);
void piece_free(struct piece *piece);

/* Pieces in order of offset. All zeros is empty, and a spill may be moved by assignment. */
struct spill {
    struct piece *first, *last;
};

/* Keeps a copy. False if there is no memory. */
bool spill_put(struct spill *spill, int64_t offset, const char *data, int64_t bytes);

/* Makes room for at most PIECE_MAX bytes, which the caller writes. NULL if there is no memory. */
char *spill_reserve(struct spill *spill, int64_t offset, int64_t bytes);

/* Drops the first `bytes` of the first piece. */
void spill_consume(struct spill *spill, int64_t bytes);

/* Moves every piece of `from`. */
void spill_merge(struct spill *spill, struct spill *from);

static inline void spill_clear(struct spill *spill)
{
    while (spill->first)
        spill_consume(spill, spill->first->bytes);
}

#endif
