/* An update is one accumulate call, checked, while it is being turned into records. */
#ifndef ACCRUE_RMA_UPDATE_H
#define ACCRUE_RMA_UPDATE_H

#include "data/view.h"
#include "rma/record.h"

#include <string.h>

enum { NO_COUNTER = -1 };

struct update {
    struct view origin;
    const struct shape *shape; /* of the target, or NULL if that is one block */
    int64_t offset;            /* of the shape or the block, from the start of the window */
    int64_t bytes, done;
    int64_t grain; /* a packet holds whole multiples of this, which keeps elements atomic */
    int code;      /* the kernel's */
    int counter;   /* to raise at the target, or NO_COUNTER */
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

/* Room in which update_encode and update_read are sure to advance. At most PAYLOAD_FLOOR. */
int64_t update_least_room(const struct update *update);

/* Writes records for as much of the rest as fits in `room`, and gives their length. */
int64_t update_encode(struct update *update, char *records, int64_t room);

static inline int64_t update_left(const struct update *update)
{
    return update->bytes - update->done;
}

/* For a target that is one block: how much of the rest to put in `room` bytes. */
int64_t update_portion(const struct update *update, int64_t room);

/* Packs the next `bytes`. */
static inline void update_read(struct update *update, char *packed, int64_t bytes)
{
    const char *block = view_block(&update->origin);
    if (likely(block))
        memcpy(packed, block + update->done, (size_t)bytes);
    else
        view_pack(&update->origin, update->done, packed, bytes);
    update->done += bytes;
}

/* Writes the next `bytes` as one record for `offset`, and gives its length. */
static inline int64_t update_encode_block(struct update *update, char *records, int64_t offset,
                                          int64_t bytes)
{
    const struct record record = {.offset = offset,
                                  .bytes = (uint32_t)bytes,
                                  .code = (uint16_t)update->code,
                                  .form = RECORD_BLOCK};
    memcpy(records, &record, sizeof record);
    update_read(update, records + sizeof record, bytes);
    return (int64_t)sizeof record + bytes;
}

/* Applies an update whose target is this process. Under the lock. */
int update_apply_here(struct update update, const struct region *region);

#endif
