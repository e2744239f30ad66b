/* An update is one one-sided call, checked. It is carried out at once on memory that this process
 * has mapped, or else made into records for the target to carry out. */
#ifndef ACCRUE_RMA_UPDATE_H
#define ACCRUE_RMA_UPDATE_H

#include "data/view.h"
#include "rma/memory.h"

/* A record is one piece of an update as it travels: where it goes, how it is combined, and its
   data. The target checks each one before it touches memory. */
enum record_form {
    RECORD_BLOCK,   /* followed by the data */
    RECORD_STRIDED, /* by a struct repeat and the data */
    RECORD_INDEXED, /* by a struct repeat, an int for each block, and the data */
    RECORD_SWAP,    /* by one value, and the one that it may replace */
    RECORD_WORD,    /* by a number to add to the word of the target's control block at `offset` */

    /* Added to those. */
    RECORD_FETCHES = 1 << 8, /* the old values go into the packet's reply */
    RECORD_NO_DATA = 1 << 9
};

/* Records follow each other without padding, so they are read and written with memcpy. */
struct record {
    int64_t offset; /* from the start of the window */
    uint32_t bytes; /* of one block */
    uint16_t code;  /* the kernel's */
    uint16_t form;
};

/* Block i lies stride * i, or stride * indices[i], bytes past the record's offset. */
struct repeat {
    int64_t stride, count;
};

enum { NO_COUNTER = -1, SWAP_BYTES_MAX = 16 };

struct update {
    const struct view *origin, *result; /* either may be NULL */
    const struct shape *shape;          /* of the target, or NULL if that is one block */
    int64_t offset; /* of the shape or the block, from the start of the window */
    int64_t bytes, done;
    int64_t grain; /* a packet holds whole multiples of this, which keeps elements atomic */
    int code;      /* the kernel's */
    int counter;   /* to raise at the target, or NO_COUNTER */
    enum record_form
        form;      /* of a block. A swap's origin is followed by the value to compare with */
    bool is_mixed; /* the target has several basic types */
};

/* The grain for a target of this layout. */
int64_t update_mixed_grain(const struct layout *layout);
static inline int64_t update_grain(const struct layout *layout)
{
    return likely(layout->basic) ? layout->basic->size : update_mixed_grain(layout);
}

/* Aims the update at `shape`, which may prove to be one block. */
static inline void update_set_shape(struct update *update, const struct shape *shape)
{
    if (shape->kind == SHAPE_BLOCK)
        update->offset += shape->offset;
    else
        update->shape = shape;
}

static inline int64_t update_left(const struct update *update)
{
    return update->bytes - update->done;
}

/* ---- Records ---- */

/* What a packet has left: for records, and in its reply for the values that they fetch. */
struct room {
    int64_t records, reply;
};

/* Room of both kinds in which update_encode is sure to advance. At most PAYLOAD_FLOOR. */
int64_t update_least_room(const struct update *update);

/* For a target that is one block: how much of the rest to put in `room` bytes. */
int64_t update_portion(const struct update *update, int64_t room);

/* Writes records for as much of the rest as fits, and gives their length. */
int64_t update_encode(struct update *update, char *records, struct room room);

/* Packs the next `bytes`, and gives their length in a packet. */
static inline int64_t update_read(struct update *update, char *packed, int64_t bytes)
{
    const char *block = update->origin ? view_block(update->origin) : NULL;
    const int64_t length = !update->origin ? 0 : update->form == RECORD_SWAP ? 2 * bytes : bytes;
    if (likely(block))
        memcpy(packed, block + update->done, (size_t)length);
    else if (update->origin)
        view_pack(update->origin, update->done, packed, length);
    update->done += bytes;
    return length;
}

static inline struct record update_record(const struct update *update, int64_t offset,
                                          int64_t bytes, enum record_form form)
{
    const int flags = (update->result ? RECORD_FETCHES : 0) | (update->origin ? 0 : RECORD_NO_DATA);
    return (struct record){offset, (uint32_t)bytes, (uint16_t)update->code,
                           (uint16_t)((int)form | flags)};
}

/* Writes the next `bytes` as one record for `offset`, and gives its length. */
static inline int64_t update_encode_block(struct update *update, char *records, int64_t offset,
                                          int64_t bytes)
{
    const struct record record = update_record(update, offset, bytes, update->form);
    memcpy(records, &record, sizeof record);
    return (int64_t)sizeof record + update_read(update, records + sizeof record, bytes);
}

/* ---- Carrying one out here: under the lock, unless the memory has stripes ---- */

int update_apply_any(struct update update, const struct window_memory *memory);

/* The same, at once for the commonest: one block, with the origin elsewhere. */
static inline int update_apply(const struct update *update, const struct window_memory *memory)
{
    const struct effect effect = {kernel_table[update->code],
                                  update->origin ? view_block(update->origin) : NULL,
                                  update->result ? view_block(update->result) : NULL};
    const uintptr_t distance = (uintptr_t)effect.data - (uintptr_t)(memory->base + update->offset);
    if (unlikely(update->shape || (update->origin && !effect.data) ||
                 (update->result && !effect.old) ||
                 distance + (uintptr_t)update->bytes < 2 * (uintptr_t)update->bytes))
        return update_apply_any(*update, memory);
    struct hold hold = {.memory = memory};
    if (update->form == RECORD_SWAP && effect.data && effect.old)
        hold_swap(&hold, update->offset, update->bytes, effect, effect.data + update->bytes);
    else
        hold_apply(&hold, update->offset, update->bytes, effect);
    hold_release(&hold);
    return MPI_SUCCESS;
}

#endif
