/* Accrue_Alloc_shared, and finding its memory from another process. */
#include "engine/flow.h"

#include "engine/comm.h"
#include "host/shared_memory.h"
#include "transport/transport.h"
#include "util/base.h"
#include "util/lock.h"

#include <accrue.h>
#include <stdlib.h>
#include <string.h>

/* Stands for a region when a process sends to itself; the offset is then an address. */
enum { OWN_MEMORY = 0 };

struct region {
    struct region *next;
    struct shared_memory memory;
    struct communicator *owner;
    struct team *team;
};

static struct region *regions;

static const struct share *share_of(const struct region *region, uint64_t process)
{
    for (int i = 0; i < region->memory.size; i++) {
        if (region->memory.shares[i].process == process)
            return &region->memory.shares[i];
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
        const struct share *mine = &region->memory.shares[region->memory.rank];
        const int64_t offset = (int64_t)((uintptr_t)block - (uintptr_t)mine->base);
        if (share_holds(mine, offset, bytes)) {
            *address = (struct region_address){region->memory.id, offset};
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
    while (region && region->memory.id != address->region)
        region = region->next;
    const struct share *share = region ? share_of(region, owner) : NULL;
    return share && share_holds(share, address->offset, bytes) ? share->base + address->offset
                                                               : NULL;
}

static void region_free(struct region *region)
{
    lock_acquire();
    struct region **place = &regions;
    while (*place && *place != region)
        place = &(*place)->next;
    if (*place)
        *place = region->next;
    lock_release();
    shared_memory_free(&region->memory);
    free(region);
}

static int region_fill(struct region *region, const struct team *team, MPI_Aint size)
{
    MPI_Comm node;
    TRY(collective_split_node(team->comm, &node));
    const int code = shared_memory_create(node, this_process, size, &region->memory);
    MPI_Comm_free(&node);
    TRY(code);
    lock_acquire();
    region->next = regions;
    regions = region;
    lock_release();
    return MPI_SUCCESS;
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
    /* This also tells each rank that its neighbours can resolve addresses in the region. */
    if (code == MPI_SUCCESS)
        code = team_agree(team, region_fill(region, team, size));
    if (code != MPI_SUCCESS) {
        if (region)
            region_free(region);
        return code;
    }
    communicator_retain(region->owner = owner);
    team_retain(region->team = team);
    memcpy(baseptr, (const void *)&region->memory.shares[region->memory.rank].base, sizeof(char *));
    return MPI_SUCCESS;
}

int Accrue_Alloc_shared(MPI_Aint size, MPI_Comm comm, void *baseptr)
{
    return error_raise(comm, __func__, region_create(size, comm, baseptr));
}

int Accrue_Free_shared(void *base)
{
    lock_acquire();
    struct region *region = regions;
    while (region && region->memory.shares[region->memory.rank].base != base)
        region = region->next;
    lock_release();
    if (!region)
        return error_raise(
            MPI_COMM_NULL, __func__,
            error_set(MPI_ERR_ARG, "base is %p, which is not from Accrue_Alloc_shared", base));
    /* A receive here may still be reading a neighbour's part. It ends before that neighbour's send
       does, and so before the barrier. After MPI_Finalize nothing is pending. */
    const int code = host_is_running() ? collective_barrier(region->team->comm) : MPI_SUCCESS;
    struct communicator *owner = region->owner;
    team_release(region->team);
    region_free(region);
    const int raised = communicator_raise(owner, __func__, code);
    communicator_release(owner);
    return raised;
}
