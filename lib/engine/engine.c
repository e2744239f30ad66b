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

/* Peers may still need grants and acknowledgements, so packets are served to the very end. */
static void engine_stop(void)
{
    struct wait wait = {0};
    engine_enter();
    engine_duties++;
    while (!ucx_take_leave())
        engine_wait(&wait);
    engine_leave();
    shm_rendezvous();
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
    lifetime_at_end(engine_stop);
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
