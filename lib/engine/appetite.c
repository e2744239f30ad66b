/* Back-pressure: how much of a matched message its receive asks for. */
#include "engine/protocol.h"

/* A stalled stream is let in anyway, because the sender may have to finish before the stall can
   end. The extra room doubles as time passes, so a passing delay costs little memory. It doubles
   faster when only the application's absence is in the way, which is no sign of skew. */
enum {
    FIRST_RELIEF = 256 * KIB,
    GRACE = 200 * MICROSECOND,
    DOUBLING_AT_LIMIT = 100 * MILLISECOND,
    DOUBLING_WHILE_AWAY = 10 * MILLISECOND,
    MAX_DOUBLINGS = 40
};

static int64_t relief(struct receive *receive)
{
    const struct sink *sink = &receive->sink;
    const int64_t now = clock_now();
    if (receive->stalled_at != sink->applied) {
        receive->stalled_at = sink->applied;
        receive->stalled_since = now;
    }
    const int64_t stalled = now - receive->stalled_since;
    const int64_t doubling = sink->limit < sink->capacity ? DOUBLING_AT_LIMIT : DOUBLING_WHILE_AWAY;
    return stalled < GRACE ? 0 : (int64_t)FIRST_RELIEF << min64(stalled / doubling, MAX_DOUBLINGS);
}

int64_t receive_appetite(struct receive *receive)
{
    const struct sink *sink = &receive->sink;
    const struct inbound *message = &receive->message;
    if (receive->greedy || receive->error || (sink->limit >= message->bytes && !sink->needs_mpi))
        return message->bytes;

    const int64_t window = receive->channel->settings.buffer;
    const bool starved = message->received >= message->allowed;
    const int64_t wanted = !sink->spill.first
                               ? message->received + window
                               : sink->applied + window + (starved ? relief(receive) : 0);
    if (wanted >= message->bytes)
        return message->bytes;
    /* Grants go in large steps, unless the sender has run dry. */
    return starved || wanted - message->allowed >= window / 4 ? wanted : message->allowed;
}
