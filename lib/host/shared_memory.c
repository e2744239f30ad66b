/* Memory that the processes of a node share. */
#include "host/shared_memory.h"

#include "host/collective.h"
#include "util/base.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int64_t share_room(const struct share *share)
{
    return round_up(max64(share->bytes, 1), getpagesize());
}

/* Asking for the pages would take all that there are before it failed. */
static int check_room(struct shared_memory *memory, int fd)
{
    double needed = 0;
    for (int i = 0; i < memory->size; i++)
        needed += (double)share_room(&memory->shares[i]);
    struct statvfs shm;
    const double room = fstatvfs(fd, &shm) == 0 && shm.f_blocks > 0
                            ? (double)shm.f_bavail * (double)shm.f_frsize
                            : (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
    if (needed > room)
        return error_set(MPI_ERR_NO_MEM,
                         "%.0f bytes of shared memory are needed and /dev/shm has %.0f", needed,
                         room);
    /* Past this limit the kernel would end the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && needed > (double)limit.rlim_cur)
        return error_set(MPI_ERR_NO_MEM,
                         "%.0f bytes of shared memory are needed and ulimit -f allows %.0f", needed,
                         (double)limit.rlim_cur);
    memory->length = (size_t)needed;
    return MPI_SUCCESS;
}

static int file_open(struct shared_memory *memory, const char *name, int flags, int *fd)
{
    *fd = shm_open(name, O_RDWR | flags, 0600);
    if (*fd >= 0)
        return check_room(memory, *fd);
    if (errno == ENOENT && flags == 0)
        return error_set(MPI_ERR_OTHER, "the ranks of a node do not see the same /dev/shm: give "
                                        "them one, or set ACCRUE_TRANSPORT to mpi or ucx");
    return error_set(errno == ENOSPC ? MPI_ERR_NO_MEM : MPI_ERR_OTHER,
                     "cannot open shared memory in /dev/shm: %s", strerror(errno));
}

/* Each process backs its own part, so that the pages lie in its NUMA domain and a later store
   cannot raise SIGBUS. */
static int file_map(struct shared_memory *memory, int fd)
{
    char *start = mmap(NULL, memory->length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return error_set(MPI_ERR_NO_MEM, "cannot map %zu bytes of shared memory: %s",
                         memory->length, strerror(errno));
    memory->shares[0].base = start;
    for (int i = 1; i < memory->size; i++)
        memory->shares[i].base = memory->shares[i - 1].base + share_room(&memory->shares[i - 1]);

    /* In steps, since a signal undoes the whole of one. */
    const struct share *mine = &memory->shares[memory->rank];
    for (int64_t done = 0; done < share_room(mine);) {
        const int64_t step = min64(share_room(mine) - done, MIB);
        const int error = posix_fallocate(fd, mine->base - start + done, step);
        if (error != 0 && error != EINTR)
            return error_set(MPI_ERR_NO_MEM,
                             "shared memory ran out after %" PRId64 " of %" PRId64 " bytes: %s",
                             done, mine->bytes, strerror(error));
        done += error == 0 ? step : 0;
    }
    return MPI_SUCCESS;
}

static int share_out(MPI_Comm node, struct shared_memory *memory)
{
    char name[32];
    int fd = -1;
    const bool leads = memory->rank == 0;
    (void)snprintf(name, sizeof name, "/accrue-%016" PRIx64, memory->id);
    int code = collective_agree(
        leads ? file_open(memory, name, O_CREAT | O_EXCL, &fd) : MPI_SUCCESS, node);
    if (code == MPI_SUCCESS)
        code = collective_agree(leads ? MPI_SUCCESS : file_open(memory, name, 0, &fd), node);
    if (leads && fd >= 0)
        shm_unlink(name);
    if (code == MPI_SUCCESS)
        code = collective_agree(file_map(memory, fd), node);
    if (fd >= 0)
        close(fd);
    return code;
}

int shared_memory_create(MPI_Comm node, uint64_t process, int64_t bytes,
                         struct shared_memory *memory)
{
    static atomic_uint_least64_t made;
    *memory = (struct shared_memory){.id = process + ++made};
    TRY_MPI(MPI_Comm_rank(node, &memory->rank));
    TRY_MPI(MPI_Comm_size(node, &memory->size));
    memory->shares = calloc((size_t)memory->size, sizeof *memory->shares);
    const struct share mine = {.process = process, .bytes = bytes};
    int code = collective_agree_allocated(memory->shares, "a table of the node's ranks", node);
    if (code == MPI_SUCCESS)
        code = collective_allgather(&mine, memory->shares, sizeof mine, node);
    if (code == MPI_SUCCESS)
        code = collective_broadcast(&memory->id, sizeof memory->id, 0, node);
    if (code == MPI_SUCCESS)
        code = share_out(node, memory);
    if (code != MPI_SUCCESS)
        shared_memory_free(memory);
    return code;
}

void shared_memory_free(struct shared_memory *memory)
{
    if (memory->shares && memory->shares[0].base)
        munmap(memory->shares[0].base, memory->length);
    free(memory->shares);
    memory->shares = NULL;
}
