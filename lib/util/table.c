/* Growing a hash table. */
#include "util/table.h"

#include <stdlib.h>

OUT_OF_LINE void table_grow(struct table *table)
{
    struct list *old = table->bins;
    const size_t old_count = old ? (size_t)1 << table->bits : 0;
    const int bits = old ? table->bits + 2 : TABLE_FIRST_BITS;
    struct list *bins = old ? calloc((size_t)1 << bits, sizeof *bins) : table->first_bins;
    if (!bins)
        return;
    table->bins = bins;
    table->bits = bits;
    for (size_t i = 0; i < old_count; i++)
        while (old[i].next && !list_is_empty(&old[i])) {
            struct table_entry *entry = container_of(old[i].next, struct table_entry, link);
            list_remove(&entry->link);
            list_append(table_bin(table, entry->key), &entry->link);
        }
    if (old != table->first_bins)
        free(old);
}
