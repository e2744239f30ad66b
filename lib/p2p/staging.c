/* Staging areas are kept in lists by power-of-two size: fresh pages cost more than the transfer. */
#include "p2p/staging.h"

#include "host/lifetime.h"
#include "util/base.h"
#include "util/lock.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_ORDER = 28, KEPT_MAX = 1 << LARGEST_ORDER };

/* Each guard takes two of the 65,000 mappings that Linux allows a process. */
enum { GUARDS_MAX = 8192 };

/* A kept area holds its own link. */
struct area {
    struct area *next;
};

static struct area *kept[LARGEST_ORDER + 1];
static int64_t kept_bytes;
static atomic_int mapped;

static int order_of(int64_t bytes)
{
    return 64 - __builtin_clzll((uint64_t)bytes - 1);
}

static size_t room_for(int64_t bytes)
{
    return bytes <= KEPT_MAX ? (size_t)1 << order_of(bytes) : (size_t)round_up(bytes, CACHE_LINE);
}

int64_t staging_room(const struct staging *staging)
{
    return (int64_t)room_for(staging->bytes);
}

static size_t guard_offset(size_t bytes)
{
    return (size_t)round_up((int64_t)bytes + STAGING_SLACK, getpagesize());
}

/* Where the host would overrun an area, a page that cannot be written follows it. The kernel then
   refuses the copy, and the host falls back on one that stops in time. NULL if there can be none.
 */
static char *guarded_create(size_t bytes)
{
    if (mapped >= GUARDS_MAX)
        return NULL;
    const size_t page = (size_t)getpagesize(), end = guard_offset(bytes);
    char *area = mmap(NULL, end + page, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    if (mprotect(area + end, page, PROT_NONE) != 0) {
        munmap(area, end + page);
        return NULL;
    }
    mapped++;
    return area;
}

/* For one that may be kept: guarded if the host overruns, and else plain. */
static void area_destroy(void *area, size_t bytes)
{
    if (host.overruns) {
        munmap(area, guard_offset(bytes) + (size_t)getpagesize());
        mapped--;
    } else {
        free(area);
    }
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
            area_destroy(pop(order), (size_t)1 << order);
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
        area = host.overruns ? guarded_create(room_for(staging->bytes)) : NULL;
    }
    staging->is_guarded = area && host.overruns;
    if (!area)
        area = aligned_alloc(CACHE_LINE, room_for(staging->bytes) + CACHE_LINE);
    if (!area)
        return error_set(MPI_ERR_NO_MEM, "cannot reserve %" PRId64 " bytes for the message",
                         staging->bytes);
    staging->area = area;
    return MPI_SUCCESS;
}

OUT_OF_LINE void staging_give_back(const struct staging *staging)
{
    const int order = order_of(staging->bytes);
    if (host.overruns && !staging->is_guarded) {
        free(staging->area);
        return;
    }
    if (order > LARGEST_ORDER) {
        area_destroy(staging->area, room_for(staging->bytes));
        return;
    }
    lock_acquire();
    /* The newest is the likeliest to be wanted again, so others make way for it. */
    for (int other = LARGEST_ORDER; kept_bytes + (INT64_C(1) << order) > KEPT_MAX;) {
        if (kept[other])
            area_destroy(pop(other), (size_t)1 << other);
        else
            other--;
    }
    struct area *link = (struct area *)(void *)staging->area;
    link->next = kept[order];
    kept[order] = link;
    kept_bytes += INT64_C(1) << order;
    lock_release();
}

char *staging_standing(void)
{
    static char *area;
    if (unlikely(!area) && !host.is_threaded)
        area = guarded_create(STANDING_BYTES);
    return area;
}
