/* Matching. Receives and messages are hashed by envelope, a wildcard counting as a value like any
 * other, so a match takes constant time however long the queues are. */
#include "engine/match.h"

#include "util/base.h"

#include <mpi.h>

static struct table postings, messages;
static uint64_t postings_made;

static uint64_t key_of(const struct envelope *envelope)
{
    return (uintptr_t)envelope->matcher + ((uint64_t)(uint32_t)envelope->rank << 32) +
           (uint32_t)envelope->tag;
}

static struct match_entry *entry_find(struct table *table, const struct envelope *wanted)
{
    list_for_each (link, table_bin(table, key_of(wanted))) {
        struct match_entry *entry = container_of(link, struct match_entry, hashed.link);
        const struct envelope *envelope = &entry->envelope;
        if (envelope->matcher == wanted->matcher && envelope->rank == wanted->rank &&
            envelope->tag == wanted->tag)
            return entry;
    }
    return NULL;
}

static int pattern_of(const struct envelope *wanted)
{
    return (wanted->rank == MPI_ANY_SOURCE ? MATCH_ANY_SOURCE : 0) |
           (wanted->tag == MPI_ANY_TAG ? MATCH_ANY_TAG : 0);
}

static struct envelope envelope_as(const struct envelope *envelope, int pattern)
{
    return (struct envelope){envelope->matcher,
                             pattern & MATCH_ANY_SOURCE ? MPI_ANY_SOURCE : envelope->rank,
                             pattern & MATCH_ANY_TAG ? MPI_ANY_TAG : envelope->tag};
}

void match_add_posting(struct posting *posting)
{
    const struct envelope *wanted = &posting->entry.envelope;
    posting->serial = postings_made++;
    wanted->matcher->postings[pattern_of(wanted)]++;
    table_add(&postings, &posting->entry.hashed, key_of(wanted));
}

void match_remove_posting(struct posting *posting)
{
    const struct envelope *wanted = &posting->entry.envelope;
    if (list_is_empty(&posting->entry.hashed.link))
        return;
    wanted->matcher->postings[pattern_of(wanted)]--;
    table_remove(&postings, &posting->entry.hashed);
}

struct posting *match_take_posting(const struct envelope *envelope)
{
    struct posting *first = NULL;
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++) {
        if (envelope->matcher->postings[pattern] == 0)
            continue;
        const struct envelope wanted = envelope_as(envelope, pattern);
        struct posting *found = (struct posting *)entry_find(&postings, &wanted);
        if (found && (!first || found->serial < first->serial))
            first = found;
    }
    if (first)
        match_remove_posting(first);
    return first;
}

static void message_enter(struct unexpected *early, int pattern)
{
    struct match_entry *entry = &early->entries[pattern];
    entry->envelope = envelope_as(&early->message.envelope, pattern);
    table_add(&messages, &entry->hashed, key_of(&entry->envelope));
}

void match_add_message(struct unexpected *early)
{
    struct matcher *matcher = early->message.envelope.matcher;
    list_append(&matcher->unexpected, &early->link);
    for (unsigned rest = matcher->patterns; rest; rest &= rest - 1)
        message_enter(early, __builtin_ctz(rest));
}

void match_remove_message(struct unexpected *early)
{
    list_remove(&early->link);
    for (unsigned rest = early->message.envelope.matcher->patterns; rest; rest &= rest - 1)
        table_remove(&messages, &early->entries[__builtin_ctz(rest)].hashed);
}

struct unexpected *match_take_message(const struct envelope *wanted)
{
    struct matcher *matcher = wanted->matcher;
    if (likely(list_is_empty(&matcher->unexpected)))
        return NULL;
    const int pattern = pattern_of(wanted);
    if (unlikely(!(matcher->patterns >> pattern & 1))) {
        matcher->patterns |= 1U << pattern;
        list_for_each (link, &matcher->unexpected)
            message_enter(container_of(link, struct unexpected, link), pattern);
    }
    struct match_entry *entry = entry_find(&messages, wanted);
    struct unexpected *early =
        entry ? container_of(entry - pattern, struct unexpected, entries) : NULL;
    if (early)
        match_remove_message(early);
    return early;
}
