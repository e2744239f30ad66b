/* The target's side: checks what arrives, and carries it out. */
#include "rma/link.h"
#include "util/stats.h"

/* ---- Records ---- */

/* Indices arrive unaligned, so they are copied out, this many at a time. */
enum { INDEX_GROUP = 512 };

struct reader {
    const char *next;
    int64_t left;
    char *reply;
    int64_t reply_left;
    struct hold hold;
};

/* NULL if the packet ends first. */
static const char *reader_take(struct reader *reader, int64_t bytes)
{
    if (unlikely(bytes > reader->left))
        return NULL;
    reader->next += bytes;
    reader->left -= bytes;
    return reader->next - bytes;
}

/* NULL unless `code` names a kernel and a block of `bytes` holds whole values. */
static const struct kernel *kernel_for_blocks(unsigned code, int64_t bytes)
{
    const struct kernel *kernel = kernel_from_code(code);
    if (unlikely(!kernel || bytes == 0))
        return NULL;
    const int64_t width = kernel->width;
    const bool is_power_of_two = (width & (width - 1)) == 0;
    return (is_power_of_two ? bytes & (width - 1) : bytes % width) == 0 ? kernel : NULL;
}

/* For `count` of the record's blocks. False if the packet or its reply has no room for them. */
static bool reader_take_effect(struct reader *reader, const struct record *record, int64_t count,
                               struct effect *effect)
{
    const int64_t bytes = count * record->bytes;
    const bool has_data = !(record->form & RECORD_NO_DATA);
    *effect = (struct effect){kernel_for_blocks(record->code, record->bytes),
                              has_data ? reader_take(reader, bytes) : NULL, NULL};
    if (unlikely(record->form & RECORD_FETCHES)) {
        if (bytes > reader->reply_left)
            return false;
        effect->old = reader->reply;
        reader->reply += bytes;
        reader->reply_left -= bytes;
    }
    stats_count(STAT_rma_messages, bytes);
    return effect->kernel && (has_data ? effect->data : effect->old);
}

static bool block_fits(const struct window_memory *memory, int64_t offset, int64_t bytes)
{
    return offset >= 0 && offset <= memory->bytes - bytes;
}

static bool reader_apply_block(struct reader *reader, const struct record *record)
{
    struct effect effect;
    if (unlikely(!reader_take_effect(reader, record, 1, &effect) ||
                 !block_fits(reader->hold.memory, record->offset,
                             (int64_t)record->bytes + effect.kernel->overhang)))
        return false;
    hold_apply(&reader->hold, record->offset, record->bytes, effect);
    return true;
}

static bool reader_apply_run(struct reader *reader, int64_t offset, const struct run *run,
                             struct effect effect)
{
    int first = 0, last = (int)run->count - 1;
    if (run->indices) {
        first = last = run->indices[0];
        for (int64_t i = 1; i < run->count; i++) {
            first = run->indices[i] < first ? run->indices[i] : first;
            last = run->indices[i] > last ? run->indices[i] : last;
        }
    }
    if (!copies_fit(offset, run->stride, first, last, 0, run->bytes + effect.kernel->overhang,
                    reader->hold.memory->bytes))
        return false;
    hold_apply_run(&reader->hold, offset, run, effect);
    return true;
}

OUT_OF_LINE static bool reader_apply_repeat(struct reader *reader, const struct record *record,
                                            bool indexed)
{
    struct repeat repeat;
    struct effect effect;
    const char *fields = reader_take(reader, sizeof repeat);
    if (!fields)
        return false;
    memcpy(&repeat, fields, sizeof repeat);
    if (repeat.count < 1 || repeat.count > INT32_MAX)
        return false;
    const char *indices = reader_take(reader, indexed ? repeat.count * (int64_t)sizeof(int) : 0);
    if (!indices || !reader_take_effect(reader, record, repeat.count, &effect))
        return false;

    int aligned[INDEX_GROUP];
    struct run group = {repeat.count, record->bytes, repeat.stride, record->bytes,
                        indexed ? aligned : NULL};
    for (int64_t done = 0; done < repeat.count; done += group.count) {
        if (indexed) {
            group.count = min64(repeat.count - done, INDEX_GROUP);
            memcpy(aligned, indices + done * (int64_t)sizeof(int),
                   (size_t)group.count * sizeof(int));
        }
        if (!reader_apply_run(reader, record->offset, &group,
                              effect_after(effect, done * group.bytes)))
            return false;
    }
    return true;
}

OUT_OF_LINE static bool reader_apply_swap(struct reader *reader, const struct record *record)
{
    struct effect effect;
    const bool is_whole =
        reader_take_effect(reader, record, 1, &effect) && effect.data && effect.old;
    const char *expected = reader_take(reader, record->bytes);
    if (!is_whole || !expected || !block_fits(reader->hold.memory, record->offset, record->bytes))
        return false;
    hold_swap(&reader->hold, record->offset, record->bytes, effect, expected);
    return true;
}

OUT_OF_LINE static bool reader_add_word(struct reader *reader, const struct record *record,
                                        const struct part *part)
{
    struct effect effect;
    uint64_t word;
    if (record->bytes != sizeof word || !reader_take_effect(reader, record, 1, &effect) ||
        !effect.data || record->offset < 0 || record->offset >= part->word_count)
        return false;
    memcpy(&word, effect.data, sizeof word);
    word = atomic_fetch_add(&part->control->words[record->offset], word);
    if (effect.old)
        memcpy(effect.old, &word, sizeof word);
    return true;
}

static bool reader_apply_next(struct reader *reader, const struct part *part)
{
    struct record record;
    const char *fields = reader_take(reader, sizeof record);
    if (unlikely(!fields))
        return false;
    memcpy(&record, fields, sizeof record);
    const int form = record.form & ~(RECORD_FETCHES | RECORD_NO_DATA);
    if (likely(form == RECORD_BLOCK))
        return reader_apply_block(reader, &record);
    if (form == RECORD_STRIDED || form == RECORD_INDEXED)
        return reader_apply_repeat(reader, &record, form == RECORD_INDEXED);
    return form == RECORD_SWAP ? reader_apply_swap(reader, &record)
                               : form == RECORD_WORD && reader_add_word(reader, &record, part);
}

FLATTEN bool part_apply_packet(const struct part *part, const struct header *header,
                               const char *payload, int64_t bytes, char *reply)
{
    struct reader reader = {payload, bytes, NULL, header->handle, {.memory = &part->memory}};
    reader.reply = reply;
    bool is_sound = true;
    if (header->flags & FLAG_BLOCK)
        is_sound = reader_apply_block(
            &reader, &(struct record){header->value, (uint32_t)bytes, header->spare, RECORD_BLOCK});
    while (is_sound && reader.left > 0)
        is_sound = reader_apply_next(&reader, part);
    hold_release(&reader.hold);
    return is_sound && reader.reply_left == 0;
}

/* ---- Packets ----
 *
 * They are taken as they arrive, on any thread. Each is applied at once, which keeps
 * updates in order and atomic, and leaves it to the transport to hold a fast origin back. */

static struct link *window_link_back(struct window *window, struct peer *peer, int rank)
{
    struct link *link = window->links[rank] ? window->links[rank] : link_create(window, rank);
    if (unlikely(!link))
        peer_fail(peer, "there was no memory to answer it");
    return link;
}

static bool window_apply(const struct window *window, const struct header *header,
                         const char *payload, int64_t bytes, char *reply)
{
    if (bytes == 0 || unlikely(window->drops_updates))
        return true;
    const femode_t mode = control_mode(window->part.control);
    struct float_visit visit;
    float_mode_enter(&mode, &visit);
    const bool applied = part_apply_packet(&window->part, header, payload, bytes, reply);
    float_mode_leave(&visit);
    return applied;
}

OUT_OF_LINE static bool window_apply_and_reply(struct window *window, struct peer *peer,
                                               const struct header *header, const char *payload,
                                               int64_t bytes)
{
    struct link *link = window_link_back(window, peer, header->rank);
    struct reply *waiting = NULL;
    char *reply = link && header->handle <= BATCH_MAX
                      ? link_claim_reply(link, header->handle, &waiting)
                      : NULL;
    if (!reply)
        return false;
    if (unlikely(window->drops_updates))
        memset(reply, 0, header->handle);
    const bool applied = window_apply(window, header, payload, bytes, reply);
    link_commit_reply(link, header->handle, waiting, applied);
    return applied;
}

static bool link_take_answers(struct link *link, int64_t count)
{
    if (!link || count < 1 || count > link->asked - link->answered)
        return false;
    link->answered += count;
    return true;
}

/* A refusal is an answer too, so that the origin's flush fails rather than waits. */
static void window_answer(struct window *window, struct peer *peer, int rank, bool refuses)
{
    struct link *link = window_link_back(window, peer, rank);
    if (likely(link)) {
        link->is_refused |= refuses;
        link_answer(link);
    }
}

static bool window_take_signal(struct window *window, struct peer *peer,
                               const struct header *header)
{
    const unsigned tag = (unsigned)header->tag;
    switch (header->flags & ~FLAG_BLOCK) {
    case 0:
        return true;
    case FLAG_NOTIFY:
        if (tag < ACCRUE_WIN_COUNTERS)
            window->part.control->words[WORD_COUNTERS + tag]++;
        return tag < ACCRUE_WIN_COUNTERS;
    case FLAG_FLUSH:
        window_answer(window, peer, header->rank, false);
        return true;
    case FLAG_ANSWER:
        return link_take_answers(window->links[header->rank], header->value);
    case FLAG_FENCE:
        if (tag < FENCE_ROUNDS)
            window->fence_arrivals[tag]++;
        return tag < FENCE_ROUNDS;
    default:
        return false;
    }
}

static bool window_take_packet(struct window *window, struct peer *peer,
                               const struct header *header, const char *payload, int64_t bytes)
{
    struct link *link = window->links[header->rank];
    if (header->flags == FLAG_REPLY)
        return link && link_take_reply(link, payload, bytes);
    if (unlikely(header->flags == FLAG_REFUSAL)) {
        peer_fail(peer, "it refused a one-sided packet");
        return true;
    }
    return (header->handle > 0 ? window_apply_and_reply(window, peer, header, payload, bytes)
                               : window_apply(window, header, payload, bytes, NULL)) &&
           window_take_signal(window, peer, header);
}

void window_arrive(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes)
{
    struct window *window = container_of(service, struct window, service);
    if (unlikely(!window_take_packet(window, peer, header, payload, bytes)))
        window_answer(window, peer, header->rank, true);
}
