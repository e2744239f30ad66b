/* Gives a contender its buffers, its communicator and its window. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

static MPI_Comm comms[2];
static bool comms_made[2];

MPI_Comm route_comm(enum route route)
{
    if (route == PLAIN || route == HOST)
        return MPI_COMM_WORLD;
    const bool direct = route == DIRECT;
    if (!comms_made[direct]) {
        MPI_Info info;
        MPI_Info_create(&info);
        if (direct)
            MPI_Info_set(info, "accrue_direct_min", "1");
        Accrue_Comm_dup(MPI_COMM_WORLD, info, &comms[direct]);
        MPI_Info_free(&info);
        comms_made[direct] = true;
    }
    return comms[direct];
}

void routes_free(void)
{
    for (int i = 0; i < LENGTH(comms); i++)
        if (comms_made[i])
            MPI_Comm_free(&comms[i]);
}

MPI_Datatype entry_type(int width)
{
    MPI_Datatype type;
    MPI_Type_contiguous(width, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static size_t bytes_round(MPI_Count bytes, size_t unit)
{
    return ((size_t)bytes + unit - 1) / unit * unit;
}

/* Not from malloc, whose pages keep the size that an earlier case gave them. */
static double *buffer_map(MPI_Count bytes, bool huge, bool resident)
{
    const size_t size = bytes_round(bytes, HUGE_PAGE);
    char *room =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        world_fail("cannot map %zu bytes", size);
    const size_t lead = -(uintptr_t)room % HUGE_PAGE;
    if (lead)
        munmap(room, lead);
    munmap(room + lead + size, HUGE_PAGE - lead);
    madvise(room + lead, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return memset(room + lead, 0, resident ? (size_t)bytes : 0);
}

static void buffer_unmap(double *buffer, MPI_Count bytes)
{
    if (buffer)
        munmap(buffer, bytes_round(bytes, HUGE_PAGE));
}

static double huge_bytes(void)
{
    static const char key[] = "AnonHugePages:";
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    double kib = 0;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtod(line + strlen(key), NULL);
    if (file)
        (void)fclose(file);
    return kib * 1024;
}

/* MPI_Accumulate at its best: inside one MPI_Win_lock_all, with every hint that applies. */
static void window_open(struct workspace *own, const struct trial *trial)
{
    /* MPICH 4.0 misplaces its own updates unless parts are multiples of 16 bytes. */
    const MPI_Aint size = (MPI_Aint)bytes_round(trial_result_bytes(trial), PAGE);
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "accumulate_ordering", "none");
    MPI_Info_set(hints, "accumulate_ops", "same_op");
    MPI_Info_set(hints, "which_accumulate_ops", "sum");
    MPI_Info_set(hints, "same_size", "true");
    MPI_Info_set(hints, "same_disp_unit", "true");
    if (trial->window == ALLOCATED)
        (own->route == PLAIN ? MPI_Win_allocate : Accrue_Win_allocate)(
            size, sizeof(double), hints, MPI_COMM_WORLD, (void *)&own->result, &own->window);
    else
        MPI_Win_create(own->result, size, sizeof(double), hints, MPI_COMM_WORLD, &own->window);
    MPI_Info_free(&hints);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, own->window);
    if (own->route != PLAIN && trial->window == CREATED)
        Accrue_Win_attach(own->window, MPI_COMM_WORLD);
}

bool workspace_create(struct workspace *own, const struct trial *trial,
                      const struct contender *contender, bool huge)
{
    *own = (struct workspace){.route = contender->route, .comm = route_comm(contender->route)};
    double wanted = huge ? huge_bytes() : 0;
    if (own->route >= SHARED) {
        Accrue_Alloc_shared((MPI_Aint)trial->bytes, own->comm, (void *)&own->source);
    } else {
        own->source = buffer_map(trial->bytes, huge, true);
        wanted += (double)trial->bytes;
    }
    if (trial->window != ALLOCATED) {
        own->result = buffer_map(trial_result_bytes(trial), huge, true);
        wanted += (double)trial_result_bytes(trial);
    }
    if (contender->role == BASELINE) {
        /* Where memory is measured, the scratch buffer is part of what the step costs. */
        own->scratch = buffer_map(trial->bytes, huge, !trial->memory);
        wanted += (double)trial->bytes;
    }
    const bool granted = !huge || world_max(huge_bytes() < wanted) == 0;
    if (trial->window != NO_WINDOW)
        window_open(own, trial);
    if (trial->open)
        trial->open(own);
    return granted;
}

void workspace_free(struct workspace *own, const struct trial *trial)
{
    if (own->halo != ACCRUE_HALO_NULL)
        Accrue_Halo_free(&own->halo);
    if (trial->window != NO_WINDOW) {
        if (own->route != PLAIN)
            Accrue_Win_detach(own->window);
        MPI_Win_unlock_all(own->window);
        MPI_Win_free(&own->window);
    }
    if (trial->window != ALLOCATED)
        buffer_unmap(own->result, trial_result_bytes(trial));
    if (own->route >= SHARED)
        Accrue_Free_shared(own->source);
    else
        buffer_unmap(own->source, trial->bytes);
    buffer_unmap(own->scratch, trial->bytes);
}
