/* Reads a source that is not one block: several views, a shaped one, or a snapshot. */
#include "data/source.h"

#include <string.h>

/* Moves on to the view that holds the next byte, and gives that byte's offset in it. */
static int64_t source_seek(const struct view **view, int64_t *start, int64_t offset)
{
    for (; offset - *start >= view_bytes(*view); ++*view)
        *start += view_bytes(*view);
    return offset - *start;
}

static void source_read_views(struct source *source, char *packet, int64_t bytes, bool far)
{
    for (int64_t done = 0; done < bytes;) {
        const int64_t from = source_seek(&source->view, &source->view_start, source->offset);
        const int64_t part = min64(bytes - done, view_bytes(source->view) - from);
        if (far)
            view_pack_outbound(source->view, from, packet + done, part);
        else
            view_pack(source->view, from, packet + done, part);
        source->offset += part;
        done += part;
    }
}

/* Only skips if `packet` is NULL. */
static void source_read_snapshot(struct source *source, char *packet, int64_t bytes)
{
    for (int64_t done = 0; done < bytes;) {
        const struct piece *piece = source->snapshot.first;
        const int64_t part = min64(bytes - done, piece->bytes);
        if (packet)
            memcpy(packet + done, piece->data + piece->skipped, (size_t)part);
        spill_consume(&source->snapshot, part);
        done += part;
    }
    source->offset += bytes;
}

OUT_OF_LINE void source_gather(struct source *source, char *packet, int64_t bytes)
{
    if (source->snapshot.first)
        source_read_snapshot(source, packet, bytes);
    else
        source_read_views(source, packet, bytes, true);
}

const char *source_peek(const struct source *source, int64_t bytes)
{
    if (source->block)
        return source->block + source->offset;
    if (source->snapshot.first || source->offset == source->bytes)
        return NULL;
    const struct view *view = source->view;
    int64_t start = source->view_start;
    const int64_t from = source_seek(&view, &start, source->offset);
    const char *block = view_block(view);
    return block && from + bytes <= view_bytes(view) ? block + from : NULL;
}

void source_skip(struct source *source, int64_t bytes)
{
    if (source->snapshot.first)
        source_read_snapshot(source, NULL, bytes);
    else
        source->offset += bytes;
}

bool source_snapshot(struct source *source)
{
    if (source->snapshot.first)
        return true;
    for (struct source reader = *source; reader.offset < reader.bytes;) {
        const int64_t part = min64(reader.bytes - reader.offset, PIECE_MAX);
        char *room = spill_reserve(&source->snapshot, reader.offset, part);
        if (!room) {
            source_clear(source);
            return false;
        }
        source_read_views(&reader, room, part, false);
    }
    source->block = NULL;
    return true;
}
