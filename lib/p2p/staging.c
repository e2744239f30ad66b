/* Staging areas are kept in lists by power-of-two size: fresh pages cost more than the transfer. */
#include "p2p/staging.h"

#include "util/base.h"
#include "util/lifetime.h"
#include "util/lock.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LARGEST_ORDER = 28, KEPT_MAX = 1 << LARGEST_ORDER };

/* A kept area holds its own link. */
struct area {
    struct area *next;
};

static struct area *kept[LARGEST_ORDER + 1];
static int64_t kept_bytes;

static int order_of(int64_t bytes)
{
    return 64 - __builtin_clzll((uint64_t)bytes - 1);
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
    for (int order = 0; order <= LARGEST_ORDER; order++) {
        while (kept[order])
            free(pop(order));
    }
}

OUT_OF_LINE int staging_reserve(struct staging *staging)
{
    const int order = order_of(staging->bytes);
    lock_acquire();
    char *area = order <= LARGEST_ORDER && kept[order] ? (char *)pop(order) : NULL;
    lock_release();
    if (!area) {
        lifetime_at_end(free_kept);
        area = aligned_alloc(CACHE_LINE, order <= LARGEST_ORDER
                                             ? (size_t)1 << order
                                             : (size_t)round_up(staging->bytes, CACHE_LINE));
    }
    if (!area)
        return error_set(MPI_ERR_NO_MEM, "cannot reserve %" PRId64 " bytes for the message",
                         staging->bytes);
    staging->area = area;
    return MPI_SUCCESS;
}

OUT_OF_LINE void staging_give_back(const struct staging *staging)
{
    const int order = order_of(staging->bytes);
    if (order > LARGEST_ORDER) {
        free(staging->area);
        return;
    }
    lock_acquire();
    /* The newest is the likeliest to be wanted again, so others make way for it. */
    for (int other = LARGEST_ORDER; kept_bytes + (INT64_C(1) << order) > KEPT_MAX;) {
        if (kept[other])
            free(pop(other));
        else
            other--;
    }
    struct area *link = (struct area *)(void *)staging->area;
    link->next = kept[order];
    kept[order] = link;
    kept_bytes += INT64_C(1) << order;
    lock_release();
}
