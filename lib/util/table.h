/* An intrusive hash table that grows, so that a look-up takes constant time. All zeros is empty. */
#ifndef ACCRUE_UTIL_TABLE_H
#define ACCRUE_UTIL_TABLE_H

#include "util/base.h"
#include "util/list.h"

enum { TABLE_FIRST_BITS = 8 };

struct table_entry {
    struct list link;
    uint64_t key;
};

struct table {
    struct list *bins;
    int bits;
    int64_t count;
    struct list first_bins[1 << TABLE_FIRST_BITS];
};

/* Without memory for more bins, they only get longer. */
void table_grow(struct table *table);

/* Holds the entries with this key in the order that they were added, among others. */
static inline struct list *table_bin(struct table *table, uint64_t key)
{
    if (unlikely(!table->bins))
        table_grow(table);
    struct list *bin = &table->bins[hash_bits(key, table->bits)];
    if (unlikely(!bin->next)) /* never used */
        list_init(bin);
    return bin;
}

static inline void table_add(struct table *table, struct table_entry *entry, uint64_t key)
{
    if (unlikely(++table->count >> table->bits))
        table_grow(table);
    entry->key = key;
    list_append(table_bin(table, key), &entry->link);
}

/* Harmless on an entry whose link is in no list. */
static inline void table_remove(struct table *table, struct table_entry *entry)
{
    table->count -= !list_is_empty(&entry->link);
    list_remove(&entry->link);
}

#endif
