/* Takes a window's packets as they arrive, on any thread. Each is applied at once, which keeps
 * updates in order and atomic, and leaves it to the transport to hold a fast origin back. */
#include "rma/link.h"

static bool window_apply(const struct window *window, const struct header *header,
                         const char *payload, int64_t bytes)
{
    if (bytes == 0 || unlikely(window->drops_updates))
        return true;
    struct float_visit visit;
    float_mode_enter(&window->mode, &visit);
    const bool applied =
        header->flags & FLAG_BLOCK
            ? region_apply_block(&window->region, header->value, header->spare, payload, bytes)
            : region_apply_records(&window->region, payload, bytes);
    float_mode_leave(&visit);
    return applied;
}

static bool counters_raise(int64_t counters[], int count, int which)
{
    if (which < 0 || which >= count)
        return false;
    counters[which]++;
    return true;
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
    struct link *link = window->links[rank] ? window->links[rank] : link_create(window, rank);
    if (unlikely(!link)) {
        peer_fail(peer, "there was no memory to answer it");
        return;
    }
    link->is_refused |= refuses;
    link_answer(link);
}

static bool window_take_signal(struct window *window, struct peer *peer,
                               const struct header *header)
{
    switch (header->flags & ~FLAG_BLOCK) {
    case 0:
        return true;
    case FLAG_NOTIFY:
        return counters_raise(window->counters, ACCRUE_WIN_COUNTERS, header->tag);
    case FLAG_FLUSH:
        window_answer(window, peer, header->rank, false);
        return true;
    case FLAG_ANSWER:
        return link_take_answers(window->links[header->rank], header->value);
    case FLAG_FENCE:
        return counters_raise(window->fence_arrivals, FENCE_ROUNDS, header->tag);
    case FLAG_REFUSAL:
        peer_fail(peer, "it refused a one-sided packet");
        return true;
    default:
        return false;
    }
}

void window_arrive(struct service *service, struct peer *peer, const struct header *header,
                   const char *payload, int64_t bytes)
{
    struct window *window = container_of(service, struct window, service);
    if (unlikely(!window_apply(window, header, payload, bytes) ||
                 !window_take_signal(window, peer, header)))
        window_answer(window, peer, header->rank, true);
}
