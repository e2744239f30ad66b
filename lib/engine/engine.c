/* Starting and stopping the engine. */
#include "engine/progress.h"

#include "engine/channel.h"
#include "engine/flow.h"
#include "host/host.h"
#include "util/lock.h"

#include <pthread.h>
#include <unistd.h>

enum { LAST_PASSES = 128 };

static atomic_int references;
static pid_t owner; /* a child of fork has no helper thread, and no say */

/* This waits for the peers' helper threads at most, never for their applications. */
static void engine_stop(int64_t deadline)
{
    struct wait wait = {0};
    engine_enter();
    channels_detach(false);
    while (flows_disconnect(NULL) != PARTED && clock_now() < deadline)
        engine_wait(&wait);
    engine_leave();
    helper_stop();
    transports_stop();
    flows_free();
}

void engine_retain(void)
{
    references++;
}

void engine_release(void)
{
    if (--references == 0)
        engine_stop(INT64_MAX);
}

int64_t engine_finale_rounds;

static struct {
    struct team *team;
    struct directory *directory;
} finale;

/* Gives MPI a turn only when some rank is so late that it may be waiting for this one. */
static void finale_pause(struct wait *wait)
{
    if (!wait_spin(wait, engine_progress()))
        return;
    engine_leave();
    if (wait->idle_time > SECOND / 2)
        host_progress();
    wait_yield(wait);
    engine_enter();
}

/* A dissemination barrier that makes no progress in MPI. Other libraries have had their turn on
   MPI_COMM_SELF by now, so this holds up nobody that MPI is not about to. */
static int finale_run(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)value, (void)extra;
    const int64_t rank = finale.team->rank, size = finale.team->size;
    struct wait wait = {0};
    engine_enter();
    for (int64_t distance = 1; distance < size; distance *= 2) {
        struct peer *to = directory_connect(finale.directory, (int)((rank + distance) % size));
        struct peer *from =
            directory_connect(finale.directory, (int)((rank - distance + size) % size));
        while (!to->failure &&
               !packet_post_header(to, (struct header){.kind = PACKET_FINALE, .value = distance}))
            finale_pause(&wait);
        while (!from->failure && !(engine_finale_rounds & distance))
            finale_pause(&wait);
    }
    engine_leave();
    host_progress_stop();
    team_release(finale.team);
    engine_release();
    return MPI_Comm_free_keyval(&key);
}

int engine_plan_finale(struct team *team, struct directory *directory)
{
    int likeness = MPI_UNEQUAL, key;
    if (host.hangs_if_apart && team->size > 1 && directory->network != NETWORK_MPI)
        TRY_MPI(MPI_Comm_compare(team->comm, MPI_COMM_WORLD, &likeness));
    /* Threads may make teams at once, so the ranks could disagree about which came first. Any will
       do, since they all have the same ranks. */
    static atomic_bool planned;
    if (likeness != MPI_CONGRUENT || atomic_exchange(&planned, true))
        return MPI_SUCCESS;
    TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finale_run, &key, NULL));
    TRY_MPI(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL));
    team_retain(finale.team = team);
    finale.directory = directory;
    engine_retain();
    return MPI_SUCCESS;
}

/* The host MPI carries nothing after this. A peer may have no helper to answer a goodbye, so that
   is not waited for long. Data is, as the peer has yet to receive it. */
static void engine_part_from_host(void)
{
    struct wait wait = {0};
    const int64_t deadline = clock_now() + SECOND;
    int64_t warning = settings.stall_warning > 0 ? settings.stall_warning * SECOND : INT64_MAX;
    engine_enter();
    channels_detach(true);
    for (int pass = 0; pass < LAST_PASSES; pass++) /* for peers it has not heard yet */
        (void)engine_progress();
    for (enum parting parting; (parting = flows_disconnect(&mpi_transport)) == PARTING_WITH_DATA ||
                               (parting == PARTING && clock_now() < deadline);) {
        engine_wait(&wait);
        if (wait.idle_time > warning) {
            error_warn("MPI_Finalize is waiting for another rank to receive what this one sent");
            warning = INT64_MAX;
        }
    }
    engine_leave();
    mpi_close();
}

static void engine_end(void)
{
    if (mpi_is_open)
        engine_part_from_host();
    if (!finale.team)
        host_progress_stop();
    engine_release();
}

/* MPI_Finalize has waited for the others, and they may be gone. */
__attribute__((destructor)) static void engine_exit(void)
{
    if (lifetime_has_ended() && getpid() == owner && atomic_exchange(&references, 0) > 0)
        engine_stop(clock_now() + SECOND);
}

static int start_parts(void)
{
    int watch_fd;
    TRY(helper_start(&watch_fd));
    lock_acquire();
    int code =
        transports_start((struct transport_client){packet_arrive, flow_on_failure, watch_fd});
    lock_release();
    if (code == MPI_SUCCESS)
        code = host_progress_start();
    if (code != MPI_SUCCESS) {
        helper_stop();
        transports_stop();
        return code;
    }
    owner = getpid();
    engine_retain();
    lifetime_at_end(engine_end);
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
