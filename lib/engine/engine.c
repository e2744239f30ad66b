/* Starting and stopping the engine. */
#include "engine/engine.h"

#include "engine/channel.h"
#include "engine/flow.h"
#include "engine/helper.h"
#include "transport/shm.h"
#include "transport/ucx.h"
#include "util/collective.h"
#include "util/lifetime.h"
#include "util/lock.h"
#include "util/poke.h"

#include <pthread.h>

/* MPICH 4.0 over TCP hangs in MPI_Finalize if one rank makes progress while another is already
   closing its connections (pmodels/mpich PR 6596). So whatever needs MPI comes before this wait,
   which pokes MPI only when some rank is so late that it may be waiting for this one. */
static void take_leave(void)
{
    const int64_t late = clock_now() + SECOND / 2;
    const struct timespec nap = {.tv_nsec = 100 * (long)MICROSECOND};
    engine_enter();
    while (!ucx_take_leave()) {
        if (engine_progress())
            continue;
        engine_leave();
        if (clock_now() > late)
            poke_host();
        nanosleep(&nap, NULL);
        engine_enter();
    }
    engine_leave();
}

/* Peers may still need grants and acknowledgements, so packets are served to the very end. */
static void engine_stop(void)
{
    engine_enter();
    engine_duties++;
    engine_leave();
    shm_stop();
    take_leave();
    helper_stop();

    lock_acquire();
    channels_detach();
    lock_release();
    transports_stop();
    flows_free();
    poke_stop();
}

static int start_parts(void)
{
    int watch_fd;
    transport_client = (struct transport_client){packet_arrive, flow_on_failure};
    TRY(helper_start(&watch_fd));
    lock_acquire();
    int code = transports_start(watch_fd);
    lock_release();
    if (code == MPI_SUCCESS)
        code = poke_start();
    if (code != MPI_SUCCESS) {
        helper_stop();
        transports_stop();
        return code;
    }
    lifetime_at_stage(STAGE_ENGINE, engine_stop);
    return MPI_SUCCESS;
}

int engine_start(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool started;
    pthread_mutex_lock(&mutex);
    const int code = started ? MPI_SUCCESS : start_parts();
    started = code == MPI_SUCCESS;
    pthread_mutex_unlock(&mutex);
    return code;
}
