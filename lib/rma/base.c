/* MPICH 4.0 on UCX's registration cache rounds MPI_WIN_BASE down to 16 bytes, which for
 * MPI_Win_allocate can point into the previous rank's memory. A node's parts lie end to end from
 * the start of a page, so the sizes give the bytes that were lost. */
#include "rma/base.h"

#include "util/collective.h"

#include <string.h>
#include <unistd.h>

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
enum { HOST_ROUNDS_BASE = true };
#else
enum { HOST_ROUNDS_BASE = false };
#endif

enum { ROUNDING = 16 };

static int parts_are_contiguous(MPI_Win win, bool *contiguous)
{
    MPI_Info info;
    char value[8] = "";
    int found = 0;
    TRY_MPI(MPI_Win_get_info(win, &info));
    const int code =
        CHECK_MPI(MPI_Info_get(info, "alloc_shared_noncontig", sizeof value - 1, value, &found));
    MPI_Info_free(&info);
    *contiguous = !found || strcmp(value, "true") != 0;
    return code;
}

static int offset_in_node(const struct window *window, int64_t *offset)
{
    MPI_Comm node;
    int64_t end = window->region.bytes;
    TRY(collective_split_node(window->channel->team->comm, &node));
    const int code = CHECK_MPI(MPI_Scan(MPI_IN_PLACE, &end, 1, MPI_INT64_T, MPI_SUM, node));
    MPI_Comm_free(&node);
    *offset = end - window->region.bytes;
    return code;
}

int window_mend_base(struct window *window, int flavor)
{
    if (!HOST_ROUNDS_BASE || flavor != MPI_WIN_FLAVOR_ALLOCATE)
        return MPI_SUCCESS;
    int64_t offset = 0;
    bool contiguous = false;
    TRY(offset_in_node(window, &offset));
    TRY(parts_are_contiguous(window->win, &contiguous));
    /* A base that was not rounded, or is laid out in another way, fails this test. */
    const int64_t lost = offset % ROUNDING, page = getpagesize();
    if (contiguous && window->region.base &&
        (int64_t)((uintptr_t)window->region.base % (uintptr_t)page) == (offset - lost) % page)
        window->region.base += lost;
    return MPI_SUCCESS;
}
