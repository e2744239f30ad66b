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
    for (size_t i = 0; i < (size_t)1 << bits; i++)
        list_init(&bins[i]);
    table->bins = bins;
    table->bits = bits;
    for (size_t i = 0; i < old_count; i++)
        list_for_each (link, &old[i])
            list_append(&bins[hash_bits(container_of(link, struct table_entry, link)->key, bits)],
                        link);
    if (old != table->first_bins)
        free(old);
}
