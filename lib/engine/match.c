/* Matching. Receives and messages are hashed by envelope, a wildcard counting as a value like any
 * other, so a match takes constant time however long the queues are. */
#include "engine/match.h"

#include "util/base.h"

#include <mpi.h>
#include <stdlib.h>

enum { FIRST_BITS = 8 };

/* Each bin is in order of entry. */
struct table {
    struct list *bins;
    int bits;
    int64_t count;
    struct list first_bins[1 << FIRST_BITS];
};

static struct table postings, messages;
static uint64_t postings_made;

static struct list *bin_of(const struct table *table, const struct envelope *envelope)
{
    const uint64_t key = (uintptr_t)envelope->matcher + ((uint64_t)(uint32_t)envelope->rank << 32) +
                         (uint32_t)envelope->tag;
    return &table->bins[hash_bits(key, table->bits)];
}

/* Without memory for more bins, they only get longer. */
OUT_OF_LINE static void table_grow(struct table *table)
{
    struct list *old = table->bins;
    const size_t old_count = old ? (size_t)1 << table->bits : 0;
    const int bits = old ? table->bits + 2 : FIRST_BITS;
    struct list *bins = old ? malloc(sizeof *bins << bits) : table->first_bins;
    if (!bins)
        return;
    for (size_t i = 0; i < (size_t)1 << bits; i++)
        list_init(&bins[i]);
    table->bins = bins;
    table->bits = bits;
    for (size_t i = 0; i < old_count; i++)
        list_for_each (link, &old[i])
            list_append(bin_of(table, &container_of(link, struct match_entry, link)->envelope),
                        link);
    if (old != table->first_bins)
        free(old);
}

static void table_add(struct table *table, struct match_entry *entry)
{
    if (unlikely(++table->count >> table->bits))
        table_grow(table);
    list_append(bin_of(table, &entry->envelope), &entry->link);
}

static void table_remove(struct table *table, struct match_entry *entry)
{
    table->count--;
    list_remove(&entry->link);
}

static struct match_entry *table_find(const struct table *table, const struct envelope *wanted)
{
    list_for_each (link, bin_of(table, wanted)) {
        struct match_entry *entry = container_of(link, struct match_entry, link);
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
    table_add(&postings, &posting->entry);
}

void match_remove_posting(struct posting *posting)
{
    const struct envelope *wanted = &posting->entry.envelope;
    if (list_is_empty(&posting->entry.link))
        return;
    wanted->matcher->postings[pattern_of(wanted)]--;
    table_remove(&postings, &posting->entry);
}

struct posting *match_take_posting(const struct envelope *envelope)
{
    struct posting *first = NULL;
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++) {
        if (envelope->matcher->postings[pattern] == 0)
            continue;
        const struct envelope wanted = envelope_as(envelope, pattern);
        struct posting *found = (struct posting *)table_find(&postings, &wanted);
        if (found && (!first || found->serial < first->serial))
            first = found;
    }
    if (first)
        match_remove_posting(first);
    return first;
}

static void message_enter(struct unexpected *early, int pattern)
{
    early->entries[pattern].envelope = envelope_as(&early->message.envelope, pattern);
    table_add(&messages, &early->entries[pattern]);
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
        table_remove(&messages, &early->entries[__builtin_ctz(rest)]);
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
    struct match_entry *entry = table_find(&messages, wanted);
    struct unexpected *early =
        entry ? container_of(entry - pattern, struct unexpected, entries) : NULL;
    if (early)
        match_remove_message(early);
    return early;
}
