/* An MPI-3 shared window whose pages are known to exist. */
#include "transport/window.h"

#include "transport/transport.h"
#include "util/base.h"
#include "util/collective.h"
#include "util/error.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The MPI's own bookkeeping in the window, which it touches unguarded. */
enum { MPI_OVERHEAD = 16 * KIB };

static int check_room(const struct shared_window *window)
{
    double needed = 0;
    for (int i = 0; i < window->size; i++)
        needed += (double)window->shares[i].bytes + MPI_OVERHEAD;
    struct statvfs shm;
    if (window->size == 1 || statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0)
        return MPI_SUCCESS;
    const double room = (double)shm.f_bavail * (double)shm.f_frsize;
    if (needed <= room)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_NO_MEM, "%.0f bytes of shared memory are needed and /dev/shm has %.0f",
                     needed, room);
}

/* The window's file is sparse. Where a store would raise SIGBUS, read() only fails. */
static int back_with_pages(const struct share *share)
{
    const int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    int64_t done = 0;
    ssize_t got = 1;
    while (done < share->bytes &&
           (got = read(zero, share->base + done, (size_t)(share->bytes - done))) > 0)
        done += got;
    if (zero >= 0)
        close(zero);
    if (got > 0)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_NO_MEM, "shared memory ran out after %" PRId64 " of %" PRId64 " bytes",
                     done, share->bytes);
}

static int find_shares(struct shared_window *window)
{
    for (int i = 0; i < window->size; i++) {
        MPI_Aint bytes;
        int unit;
        char *base;
        TRY_MPI(MPI_Win_shared_query(window->win, i, &bytes, &unit, &base));
        /* Mappings are page-aligned, so every process skips the same number of bytes. */
        window->shares[i].base = base + (-(uintptr_t)base & (SHARE_ALIGNMENT - 1));
    }
    return back_with_pages(&window->shares[window->rank]);
}

static int allocate(MPI_Comm node, int64_t bytes, MPI_Win *win)
{
    MPI_Info info;
    char *base;
    TRY_MPI(MPI_Info_create(&info));
    /* Page-aligned parts, so that each lies in its owner's NUMA domain. */
    int code = CHECK_MPI(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    if (code == MPI_SUCCESS &&
        CHECK_MPI(MPI_Win_allocate_shared((MPI_Aint)bytes + SHARE_ALIGNMENT, 1, info, node, &base,
                                          win)) != MPI_SUCCESS)
        code = MPI_ERR_NO_MEM;
    MPI_Info_free(&info);
    return code == MPI_SUCCESS ? CHECK_MPI(MPI_Win_set_errhandler(*win, MPI_ERRORS_RETURN)) : code;
}

static int fill(MPI_Comm node, int64_t bytes, struct shared_window *window)
{
    static atomic_uint_least64_t windows_made;
    /* Until the window exists, `base` has no meaning. */
    const struct share mine = {.process = this_process, .bytes = bytes};
    window->id = this_process + ++windows_made;
    TRY(collective_allgather(&mine, window->shares, sizeof mine, node));
    TRY(collective_broadcast(&window->id, sizeof window->id, 0, node));
    TRY(collective_agree(check_room(window), node));
    TRY(collective_agree(allocate(node, bytes, &window->win), node));
    const int code = collective_agree(find_shares(window), node);
    if (code != MPI_SUCCESS)
        MPI_Win_free(&window->win);
    return code;
}

int shared_window_create(MPI_Comm node, int64_t bytes, struct shared_window *window)
{
    TRY_MPI(MPI_Comm_rank(node, &window->rank));
    TRY_MPI(MPI_Comm_size(node, &window->size));
    window->shares = calloc((size_t)window->size, sizeof *window->shares);
    int code = collective_agree_allocated(window->shares, "a shared window's table", node);
    if (code == MPI_SUCCESS)
        code = fill(node, bytes, window);
    if (code != MPI_SUCCESS)
        free(window->shares);
    return code;
}

int shared_window_free(struct shared_window *window)
{
    free(window->shares);
    return CHECK_MPI(MPI_Win_free(&window->win));
}
