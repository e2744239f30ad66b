/* Matching. Exact envelopes are hashed, so deep queues cost little; wildcards search in order. */
#include "engine/match.h"

#include "util/base.h"

#include <mpi.h>

enum { BIN_BITS = 12 };

static struct bin {
    struct list postings, messages;
} bins[1 << BIN_BITS];

static uint64_t postings_made;

static struct bin *bin_of(const struct envelope *envelope)
{
    const uint64_t key = (uintptr_t)envelope->matcher + ((uint64_t)(uint32_t)envelope->rank << 32) +
                         (uint32_t)envelope->tag;
    struct bin *bin = &bins[hash_bits(key, BIN_BITS)];
    if (unlikely(!bin->postings.next)) { /* on first use, so that idle bins take no memory */
        list_init(&bin->postings);
        list_init(&bin->messages);
    }
    return bin;
}

static bool is_wild(const struct envelope *wanted)
{
    return wanted->rank == MPI_ANY_SOURCE || wanted->tag == MPI_ANY_TAG;
}

static bool accepts(const struct envelope *wanted, const struct envelope *envelope)
{
    return wanted->matcher == envelope->matcher &&
           (wanted->rank == envelope->rank || wanted->rank == MPI_ANY_SOURCE) &&
           (wanted->tag == envelope->tag || wanted->tag == MPI_ANY_TAG);
}

void matcher_init(struct matcher *matcher)
{
    list_init(&matcher->wild_postings);
    list_init(&matcher->unexpected);
}

void match_add_posting(struct posting *posting)
{
    const struct envelope *wanted = &posting->envelope;
    posting->serial = postings_made++;
    wanted->matcher->postings++;
    list_append(is_wild(wanted) ? &wanted->matcher->wild_postings : &bin_of(wanted)->postings,
                &posting->link);
}

void match_add_message(struct inbound *message)
{
    list_append(&message->envelope.matcher->unexpected, &message->link);
    list_append(&bin_of(&message->envelope)->messages, &message->bin_link);
}

void match_remove_posting(struct posting *posting)
{
    posting->envelope.matcher->postings -= !list_is_empty(&posting->link);
    list_remove(&posting->link);
}

void match_remove_message(struct inbound *message)
{
    list_remove(&message->link);
    list_remove(&message->bin_link);
}

static struct posting *first_posting(struct list *postings, const struct envelope *envelope)
{
    list_for_each (link, postings) {
        struct posting *posting = container_of(link, struct posting, link);
        if (accepts(&posting->envelope, envelope))
            return posting;
    }
    return NULL;
}

struct posting *match_take_posting(const struct envelope *envelope)
{
    struct posting *first = first_posting(&bin_of(envelope)->postings, envelope);
    struct posting *wild = first_posting(&envelope->matcher->wild_postings, envelope);
    if (wild && (!first || wild->serial < first->serial))
        first = wild;
    if (first)
        match_remove_posting(first);
    return first;
}

struct inbound *match_take_message(const struct envelope *wanted)
{
    if (likely(list_is_empty(&wanted->matcher->unexpected)))
        return NULL;
    const bool wild = is_wild(wanted);
    struct list *messages = wild ? &wanted->matcher->unexpected : &bin_of(wanted)->messages;
    list_for_each (link, messages) {
        struct inbound *message = wild ? container_of(link, struct inbound, link)
                                       : container_of(link, struct inbound, bin_link);
        if (accepts(wanted, &message->envelope)) {
            match_remove_message(message);
            return message;
        }
    }
    return NULL;
}
