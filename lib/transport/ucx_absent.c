/* Stands in for the UCX transport in a library configured --without-ucx. */
#include "transport/ucx.h"

#include "util/error.h"

void ucx_set_watch(int watch_fd)
{
    (void)watch_fd;
}

int ucx_start(int job_size, const char **address, size_t *length)
{
    (void)job_size;
    *address = NULL;
    *length = 0;
    return error_set(MPI_ERR_OTHER,
                     "the engine needs UCX to span nodes, or under ACCRUE_TRANSPORT=ucx, and this "
                     "library was configured --without-ucx");
}

struct peer *ucx_peer(uint64_t process, const char *address, size_t length)
{
    (void)process, (void)address, (void)length;
    return peer_out_of_memory();
}

bool ucx_has_answered(const struct peer *peer)
{
    (void)peer;
    return false;
}

bool ucx_poll(void)
{
    return false;
}

bool ucx_is_sending(void)
{
    return false;
}

bool ucx_listen(void)
{
    return true;
}

void ucx_stop_listening(void)
{
}

void ucx_stop(void)
{
}
