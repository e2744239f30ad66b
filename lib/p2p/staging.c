/* Staging areas, kept in lists by power-of-two size. */
#include "p2p/staging.h"

#include "util/base.h"
#include "util/lifetime.h"

#include <stdlib.h>

enum { SMALLEST_ORDER = 6, LARGEST_ORDER = 28, KEPT_MAX = 1 << LARGEST_ORDER, PAGE = 4096 };

/* A kept area holds its own link. */
struct area {
    struct area *next;
};

static struct area *kept[LARGEST_ORDER + 1];
static int64_t kept_bytes;

static int order_of(int64_t bytes)
{
    return bytes <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER
                                        : 64 - __builtin_clzll((uint64_t)bytes - 1);
}

static struct area *pop(int order)
{
    struct area *area = kept[order];
    kept[order] = area->next;
    kept_bytes -= INT64_C(1) << order;
    return area;
}

static void free_kept(void)
{
    for (int order = SMALLEST_ORDER; order <= LARGEST_ORDER; order++) {
        while (kept[order])
            free(pop(order));
    }
}

char *staging_take(int64_t bytes)
{
    const int order = order_of(bytes);
    if (order <= LARGEST_ORDER && kept[order])
        return (char *)pop(order);
    lifetime_at_end(free_kept);
    const int64_t room = order <= LARGEST_ORDER ? INT64_C(1) << order : round_up(bytes, PAGE);
    return aligned_alloc(CACHE_LINE, (size_t)room);
}

void staging_give_back(char *area, int64_t bytes)
{
    const int order = order_of(bytes);
    if (order > LARGEST_ORDER) {
        free(area);
        return;
    }
    /* The newest is the likeliest to be wanted again, so others make way for it. */
    for (int other = LARGEST_ORDER; kept_bytes + (INT64_C(1) << order) > KEPT_MAX;) {
        if (kept[other])
            free(pop(other));
        else
            other--;
    }
    struct area *link = (struct area *)(void *)area;
    link->next = kept[order];
    kept[order] = link;
    kept_bytes += INT64_C(1) << order;
}
