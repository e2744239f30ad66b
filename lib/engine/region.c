/* Accrue_Alloc_shared, and finding its memory from another process. */
#include "engine/region.h"

#include "engine/team.h"
#include "transport/transport.h"
#include "transport/window.h"
#include "util/base.h"
#include "util/lifetime.h"
#include "util/lock.h"

#include <accrue.h>
#include <stdlib.h>
#include <string.h>

/* Stands for a region when a process sends to itself; the offset is then an address. */
enum { OWN_MEMORY = 0 };

struct region {
    struct region *next;
    struct shared_window window;
    struct communicator *owner;
    MPI_Comm node;
};

static struct region *regions; /* by falling id: all ranks free what is left in one order */

static const struct share *share_of(const struct region *region, uint64_t process)
{
    for (int i = 0; i < region->window.size; i++) {
        if (region->window.shares[i].process == process)
            return &region->window.shares[i];
    }
    return NULL;
}

static bool share_holds(const struct share *share, int64_t offset, int64_t bytes)
{
    return offset >= 0 && offset <= share->bytes && bytes <= share->bytes - offset;
}

OUT_OF_LINE bool region_locate(const char *block, int64_t bytes, uint64_t reader,
                               struct region_address *address)
{
    if (reader == this_process) {
        *address = (struct region_address){OWN_MEMORY, (intptr_t)block};
        return true;
    }
    for (const struct region *region = regions; region; region = region->next) {
        const struct share *mine = &region->window.shares[region->window.rank];
        const int64_t offset = (int64_t)((uintptr_t)block - (uintptr_t)mine->base);
        if (share_holds(mine, offset, bytes)) {
            *address = (struct region_address){region->window.id, offset};
            return share_of(region, reader);
        }
    }
    return false;
}

const char *region_resolve(const struct region_address *address, int64_t bytes, uint64_t owner)
{
    if (address->region == OWN_MEMORY && owner == this_process)
        return (const char *)(intptr_t)address->offset; // NOLINT(performance-no-int-to-ptr)
    const struct region *region = regions;
    while (region && region->window.id != address->region)
        region = region->next;
    const struct share *share = region ? share_of(region, owner) : NULL;
    return share && share_holds(share, address->offset, bytes) ? share->base + address->offset
                                                               : NULL;
}

/* A neighbour's receive may still be reading, or this rank's: both end before their sends do, and
   those before the barrier. Only then does the region leave the list. */
static int region_free(struct region *region)
{
    int code = collective_barrier(region->node);
    lock_acquire();
    struct region **place = &regions;
    while (*place != region)
        place = &(*place)->next;
    *place = region->next;
    lock_release();
    if (code == MPI_SUCCESS)
        code = shared_window_free(&region->window);
    MPI_Comm_free(&region->node);
    communicator_release(region->owner);
    free(region);
    return code;
}

static void regions_free(void)
{
    while (regions)
        (void)region_free(regions);
}

static int region_fill(struct region *region, const struct team *team, MPI_Aint size)
{
    TRY(collective_split_node(team->comm, &region->node));
    const int made = shared_window_create(region->node, size, &region->window);
    if (made == MPI_SUCCESS) {
        lock_acquire();
        struct region **place = &regions;
        while (*place && (*place)->window.id > region->window.id)
            place = &(*place)->next;
        region->next = *place;
        *place = region;
        lock_release();
    } else {
        MPI_Comm_free(&region->node);
    }
    return made;
}

static int check_arguments(MPI_Aint size, const void *baseptr, const struct region *region)
{
    TRY(settings_load());
    if (size < 0)
        return error_set(MPI_ERR_ARG, "size is %lld", (long long)size);
    if (size > INT64_C(1) << 56)
        return error_set(MPI_ERR_NO_MEM, "size is %lld, more than any machine has",
                         (long long)size);
    if (!baseptr)
        return error_set(MPI_ERR_ARG, "baseptr is NULL");
    return region ? MPI_SUCCESS : error_no_memory("a region");
}

static int region_create(MPI_Aint size, MPI_Comm comm, void *baseptr)
{
    struct communicator *owner;
    struct team *team;
    TRY(communicator_attach(comm, &owner));
    TRY(team_get(owner, &team));
    struct region *region = calloc(1, sizeof *region);
    int code = team_agree(team, check_arguments(size, baseptr, region));
    if (code != MPI_SUCCESS) {
        free(region);
        return code;
    }
    const int made = region_fill(region, team, size);
    if (made == MPI_SUCCESS) {
        region->owner = owner;
        communicator_retain(owner);
    } else {
        free(region);
    }
    /* This also tells each rank that its neighbours can resolve addresses in the region. */
    code = team_agree(team, made);
    if (code == MPI_SUCCESS) {
        lifetime_at_stage(STAGE_REGIONS, regions_free);
        memcpy(baseptr, (const void *)&region->window.shares[region->window.rank].base,
               sizeof(char *));
    } else if (made == MPI_SUCCESS) {
        (void)region_free(region);
    }
    return code;
}

int Accrue_Alloc_shared(MPI_Aint size, MPI_Comm comm, void *baseptr)
{
    return error_raise(comm, __func__, region_create(size, comm, baseptr));
}

int Accrue_Free_shared(void *base)
{
    if (lifetime_has_ended()) /* which freed it */
        return MPI_SUCCESS;
    lock_acquire();
    struct region *region = regions;
    while (region && region->window.shares[region->window.rank].base != base)
        region = region->next;
    lock_release();
    if (!region)
        return error_raise(
            MPI_COMM_NULL, __func__,
            error_set(MPI_ERR_ARG, "base is %p, which is not from Accrue_Alloc_shared", base));
    struct communicator *owner = region->owner;
    communicator_retain(owner);
    const int code = communicator_raise(owner, __func__, region_free(region));
    communicator_release(owner);
    return code;
}
