/* The transports, taken together. */
#include "transport/transport.h"

#include "transport/chaos.h"
#include "transport/doorbell.h"
#include "transport/peers.h"
#include "transport/shm.h"
#include "transport/ucx.h"
#include "util/error.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

uint64_t this_process;

int transports_start(int watch_fd)
{
    if (getentropy(&this_process, sizeof this_process) != 0)
        return error_set(MPI_ERR_OTHER, "getentropy failed: %s", strerror(errno));
    ucx_set_watch(watch_fd);
    return doorbell_open(watch_fd);
}

void transports_stop(void)
{
    ucx_stop();
    shm_stop();
    chaos_stop();
    doorbell_close();
    peers_free();
}

char *peer_claim(struct peer *peer, int64_t bytes)
{
    if (unlikely(peer->failure) || (chaos_is_on() && chaos_refuses()))
        return NULL;
    return peer->transport->claim(peer, bytes);
}

bool transports_poll(void)
{
    /* Polling UCX can cost a system call, so a busy inbox comes first, but not for ever. */
    static unsigned passes;
    bool moved = shm_poll();
    if (!moved || ++passes % 8 == 0)
        moved |= ucx_poll();
    if (chaos_is_on())
        moved |= chaos_poll();
    return moved;
}

bool transports_are_busy(void)
{
    return ucx_is_sending() || (chaos_is_on() && chaos_is_holding());
}

bool transports_listen(void)
{
    if (transports_are_busy())
        return false;
    if (shm_listen() && ucx_listen())
        return true;
    shm_stop_listening();
    return false;
}

OUT_OF_LINE void transports_stop_listening(void)
{
    shm_stop_listening();
    ucx_stop_listening();
}
