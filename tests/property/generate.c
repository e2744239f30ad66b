/* Draws a random program. */
#include "program.h"

#include <string.h>

enum { GUARD_BYTES = 64, COMMON_TAGS = 2, TAGS_PER_PROGRAM = COMMON_TAGS + MESSAGES_MAX };

/* Enough for the gaps, spare entries and short messages of all later steps. */
enum { RESERVED_BYTES = 64 << 10 };

static struct rng rng;
static struct program *program;

static int draw(int choices)
{
    return (int)rng_between(&rng, 0, choices - 1);
}

/* Mostly short. Otherwise at, beside or anywhere below a size where behaviour changes. */
static int64_t draw_bytes(void)
{
    static const int64_t usual[] = {16,      32,      64,      128,      256,      1 << 10,
                                    2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10,
                                    1 << 17, 1 << 18, 1 << 19, 2 << 20,  4 << 20};
    static const int64_t tiny[] = {16, 32, 64, 251, 502, 600, 1 << 10, 2 << 10, 4 << 10, 16 << 10};
    const int64_t *thresholds = harness.tiny ? tiny : usual;
    const int last = (harness.tiny ? LENGTH_OF(tiny) : LENGTH_OF(usual)) - 1;
    int level = 0;
    while (level < last && draw(100) < (level < 9 ? 75 : 55))
        level++;
    const int64_t threshold = thresholds[level];
    switch (draw(3)) {
    case 0:
        return threshold;
    case 1:
        return threshold + rng_between(&rng, -16, 16);
    default:
        return rng_between(&rng, 0, threshold);
    }
}

static int draw_pattern(int64_t count, bool whole_entries)
{
    const int pattern = draw(2) ? PLAIN_PATTERN : draw(PATTERNS);
    return whole_entries && count % patterns[pattern].elements ? PLAIN_PATTERN : pattern;
}

static struct region region_for(int64_t count, int pattern)
{
    const int per_entry = patterns[pattern].elements;
    return (struct region){.entries = (count + per_entry - 1) / per_entry, .pattern = pattern};
}

static void place_at(struct region *region, int reduction, int rank, int64_t offset)
{
    const int unit = reductions[reduction].element_bytes;
    region->offset = (offset + unit - 1) / unit * unit;
    const int64_t end = region->offset + region_bytes(region, reduction);
    if (end > program->bytes[rank])
        program->bytes[rank] = end;
}

static void place_apart(struct region *region, int reduction, int rank)
{
    place_at(region, reduction, rank, program->bytes[rank] + draw(2) * draw(64));
}

/* Sometimes shares the start of an earlier receive's region, where the order cannot matter. */
static bool place_over_earlier_receive(struct message *message)
{
    if (!reductions[message->reduction].any_order)
        return false;
    for (const struct message *other = program->messages; other->step < message->step; other++) {
        if (other->dest == message->dest && other->reduction == message->reduction &&
            !program->calls[other->step][other->dest].send && draw(2) &&
            region_bytes(&message->into, message->reduction) <=
                region_bytes(&other->into, other->reduction)) {
            message->into.offset = other->into.offset;
            return true;
        }
    }
    return false;
}

static void place_both(struct call *call, struct message *send, struct message *receive)
{
    const int rank = send->source;
    const int reduction = send->reduction;
    place_apart(&send->from, reduction, rank);
    if (draw(4) == 0) {
        call->in_place = true;
        receive->into = send->from;
    } else if (draw(3) == 0) {
        const int64_t shift = rng_between(&rng, 0, region_bytes(&send->from, reduction));
        place_at(&receive->into, reduction, rank, send->from.offset + shift);
        if (draw(2)) {
            const int64_t offset = receive->into.offset;
            place_at(&receive->into, reduction, rank, send->from.offset);
            place_at(&send->from, reduction, rank, offset);
        }
    } else {
        place_apart(&receive->into, reduction, rank);
    }
}

static void draw_call(int step, int rank, struct message *send, struct message *receive)
{
    struct call *call = &program->calls[step][rank];
    if (send && receive)
        place_both(call, send, receive);
    else if (send)
        place_apart(&send->from, send->reduction, rank);
    else if (!place_over_earlier_receive(receive))
        place_apart(&receive->into, receive->reduction, rank);

    call->send = send;
    call->receive = receive;
    call->blocking = draw(3) == 0;
    call->polled = draw(4) == 0;
    call->start = call->blocking || draw(2) ? step : draw(step + 1);
    call->finish = draw(2) ? program->steps : (int)rng_between(&rng, step, program->steps);

    const bool ordinary = !harness.engine || (send ? send : receive)->comm == HOST_COMM;
    const bool stores = receive && reductions[receive->reduction].op == MPI_REPLACE &&
                        receive->into.pattern == PLAIN_PATTERN;
    call->plain = ordinary && call->blocking && (send ? !receive : stores) && draw(2);
}

/* A region is at most twice its message, and a rank's two at most twice that. */
static int64_t draw_count(int reduction)
{
    int64_t room = (program->shared ? SHARED_BYTES : MEMORY_BYTES) - RESERVED_BYTES;
    int64_t used = 0;
    for (int rank = 0; rank < harness.size; rank++)
        used = program->bytes[rank] > used ? program->bytes[rank] : used;
    room -= used;
    int64_t bytes = draw_bytes();
    if (4 * bytes > room)
        bytes = draw(64);
    const int64_t count = bytes / reductions[reduction].element_bytes;
    return draw(3) ? count : count / PATTERN_MAX * PATTERN_MAX;
}

static struct message *draw_message(const struct message *like, int source, int dest)
{
    struct message *message = &program->messages[program->message_count++];
    const int64_t count = like->count;
    *message = *like;
    message->source = source;
    message->dest = dest;
    message->tag = draw(COMMON_TAGS);
    message->from = region_for(count, draw_pattern(count, true));
    message->into = region_for(count, draw_pattern(count, reductions[like->reduction].user));
    message->into.entries += draw(4) == 0 ? draw(4) : 0;
    return message;
}

static void shuffle_ranks(int ranks[RANKS_MAX])
{
    for (int i = 0; i < harness.size; i++) {
        const int k = draw(i + 1);
        ranks[i] = ranks[k];
        ranks[k] = i;
    }
}

/* One message, or a cycle of them in which each rank sends and receives in one call. */
static void draw_step(int step, int favourite)
{
    struct message like = {.step = step, .reduction = draw(2) ? favourite : draw(REDUCTIONS)};
    like.comm = draw(4) ? 0 : draw(COMMS);
    like.count = draw_count(like.reduction);
    int ranks[RANKS_MAX] = {0};
    shuffle_ranks(ranks);
    if (harness.size > 1 && draw(3)) {
        struct message *message = draw_message(&like, ranks[0], ranks[1]);
        draw_call(step, ranks[0], message, NULL);
        draw_call(step, ranks[1], NULL, message);
        return;
    }
    const int length = draw(4) ? harness.size : 1 + draw(harness.size);
    struct message *cycle = &program->messages[program->message_count];
    for (int i = 0; i < length; i++)
        draw_message(&like, ranks[i], ranks[(i + 1) % length]);
    for (int i = 0; i < length; i++)
        draw_call(step, ranks[i], &cycle[i], &cycle[(i + length - 1) % length]);
}

/* At each step a rank first starts its early calls, in the order of their own steps. */
static int start_order(const struct message *message, int rank)
{
    const int start = program->calls[message->step][rank].start;
    return start * (STEPS_MAX + 1) + (start == message->step ? STEPS_MAX : message->step);
}

/* Whether MPI's matching rules leave the receive no other message to take. */
static bool match_is_certain(const struct message *message, int source, int tag)
{
    for (int i = 0; i < program->message_count; i++) {
        const struct message *other = &program->messages[i];
        if (other == message || other->dest != message->dest || other->comm != message->comm ||
            (source != MPI_ANY_SOURCE && source != other->source) ||
            (tag != MPI_ANY_TAG && tag != other->tag))
            continue;
        const bool taken = start_order(other, other->dest) < start_order(message, message->dest);
        const bool behind = other->source == message->source &&
                            start_order(other, other->source) > start_order(message, other->source);
        if (!taken && !behind)
            return false;
    }
    return true;
}

static void draw_wildcards(struct message *message)
{
    const int source = draw(3) ? message->source : MPI_ANY_SOURCE;
    const int tag = draw(3) ? message->tag : MPI_ANY_TAG;
    /* Only a tag, a barrier or its sender's own order keeps the next program's messages out. */
    const bool fenced = source != MPI_ANY_SOURCE || tag != MPI_ANY_TAG ||
                        program->barrier_before == program->steps ||
                        (harness.size == 2 && message->source != message->dest);
    const bool allowed = fenced && match_is_certain(message, source, tag);
    message->wanted_source = allowed ? source : message->source;
    message->wanted_tag = allowed ? tag : message->tag;
}

static void draw_matching(int first_tag)
{
    struct message *messages = program->messages;
    for (int i = 0; i < program->message_count; i++)
        if (!match_is_certain(&messages[i], messages[i].source, messages[i].tag))
            messages[i].tag = COMMON_TAGS + i;
    for (int i = 0; i < program->message_count; i++)
        messages[i].tag += first_tag;
    for (int i = 0; i < program->message_count; i++)
        draw_wildcards(&messages[i]);
}

void program_generate(struct program *result, int64_t number)
{
    rng = rng_stream((uint64_t)number + 1);
    program = result;
    program->steps = 1 + draw(STEPS_MAX);
    program->message_count = 0;
    program->barrier_before = draw(8) ? -1 : draw(program->steps + 1);
    program->ending = draw(ENDINGS);
    program->shared = draw(4) == 0;
    memset(program->calls, 0, sizeof program->calls);
    for (int rank = 0; rank < harness.size; rank++) {
        program->bytes[rank] = GUARD_BYTES;
        program->image[rank] = 16 * rng_between(&rng, 0, (POOL_BYTES - MEMORY_BYTES) / 16);
    }

    const int favourite = draw(REDUCTIONS);
    for (int step = 0; step < program->steps; step++) {
        draw_step(step, favourite);
        if (draw(100) == 0)
            program->calls[step][draw(harness.size)].delay = draw(10) ? draw(100) : draw(2000);
    }
    for (int rank = 0; rank < harness.size; rank++)
        program->bytes[rank] += GUARD_BYTES;
    draw_matching((int)(number % PROGRAMS_PER_MEETING) * TAGS_PER_PROGRAM);
}
