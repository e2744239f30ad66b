/* A directory turns a team's ranks into peers. */
#include "engine/comm.h"
#include "engine/progress.h"
#include "host/receive_hook.h"
#include "util/base.h"
#include "util/lock.h"

#ifdef HAVE_UCX
#include "host/ucx_survey.h"
#endif

#include <stdlib.h>
#include <string.h>

/* No message on a team's communicator has it. */
enum { UNUSED_TAG = INT16_MAX };

static int link_node(const struct team *team, bool *spans_nodes)
{
    MPI_Comm node;
    int size;
    TRY(collective_split_node(team->comm, &node));
    int code = CHECK_MPI(MPI_Comm_size(node, &size));
    if (code == MPI_SUCCESS) {
        *spans_nodes = size < team->size;
        code = shm_link(node);
    }
    MPI_Comm_free(&node);
    return code;
}

/* Marks the bytes in which some rank's address differs from rank 0's. */
static int find_varying(const struct team *team, struct directory *directory)
{
    const size_t length = directory->address_length;
    memcpy(directory->varies, directory->address, length);
    TRY(collective_broadcast(directory->varies, length, 0, team->comm));
    for (size_t i = 0; i < length; i++)
        directory->varies[i] = (char)(directory->varies[i] != directory->address[i]);
    TRY(collective_allreduce(directory->varies, (int)length, MPI_BYTE, MPI_BOR, team->comm));
    for (size_t i = 0; i < length; i++)
        directory->varying_count += directory->varies[i] != 0;
    return MPI_SUCCESS;
}

static int gather_varying(const struct team *team, struct directory *directory)
{
    directory->varying = malloc(directory->varying_count * (size_t)team->size + 1);
    size_t at = directory->varying_count * (size_t)team->rank;
    for (size_t i = 0; directory->varying && i < directory->address_length; i++) {
        if (directory->varies[i])
            directory->varying[at++] = directory->address[i];
    }
    TRY(collective_agree_allocated(directory->varying, "the ranks' addresses", team->comm));
    return collective_allgather(MPI_IN_PLACE, directory->varying, directory->varying_count,
                                team->comm);
}

static int exchange_addresses(const struct team *team, struct directory *directory)
{
    const char *mine = "";
    size_t length = 0;
    int world_size;
    TRY_MPI(MPI_Comm_size(MPI_COMM_WORLD, &world_size));
    engine_enter();
    helper_note_work(); /* it does not doze beside a network */
    const int code = ucx_start((int)max64(world_size, team->size), &mine, &length);
    engine_leave();
    TRY(team_agree(team, code));

    int longest = (int)length;
    TRY(collective_allreduce(&longest, 1, MPI_INT, MPI_MAX, team->comm));
    directory->address_length = (size_t)longest;
    directory->address = calloc(2, directory->address_length);
    TRY(collective_agree_allocated(directory->address, "an address", team->comm));
    directory->varies = directory->address + longest;
    memcpy(directory->address, mine, length);
    TRY(find_varying(team, directory));
    return gather_varying(team, directory);
}

static const char *address_of(struct directory *directory, int rank)
{
    const char *varying = directory->varying + directory->varying_count * (size_t)rank;
    for (size_t i = 0; i < directory->address_length; i++) {
        if (directory->varies[i])
            directory->address[i] = *varying++;
    }
    return directory->address;
}

/* Connects to the next rank, and waits up to `patience` for its answer. */
static int reach_next(const struct team *team, struct directory *directory, int64_t patience)
{
    const int64_t deadline = clock_now() + patience;
    const int next = (team->rank + 1) % team->size;
    struct wait wait = {0};
    engine_enter();
    struct peer *peer = directory_connect(directory, next);
    const bool listens = patience > 0 && !peer->transport->shares_memory;
    while (listens && !peer->failure && !peer->has_answered && clock_now() < deadline)
        engine_wait(&wait);
    if (listens && !peer->has_answered)
        peer_fail(peer, "no answer");
    const char *failure = peer->failure;
    engine_leave();
    if (!failure)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER,
                     "UCX cannot reach rank %d from rank %d (%s): see UCX_TLS and UCX_NET_DEVICES",
                     next, team->rank, failure);
}

static int link_by_ucx(const struct team *team, struct directory *directory)
{
    TRY(exchange_addresses(team, directory));
    /* A network that cannot carry packets is refused here, on every rank, not by a later send. */
    TRY(team_agree(team, reach_next(team, directory, 0)));
    return team_agree(team, reach_next(team, directory, 60 * (int64_t)SECOND));
}

static int link_by_mpi(const struct team *team, struct directory *directory)
{
    for (int rank = 0; rank < team->size; rank++)
        directory->is_unattended |= !(directory->processes[rank] & PROCESS_IS_THREADED);
    engine_enter();
    helper_note_work(); /* it does not doze beside a network */
    engine_leave();
    return mpi_link(team->comm, directory->processes, team->size);
}

#ifdef HAVE_UCX
/* A receive from another node is posted, to see where MPI hands it on to, and then withdrawn. */
static bool host_runs_on_ucx(const struct team *team, const struct directory *directory)
{
    int far = 0;
    lock_acquire();
    while (far < team->size - 1 && shm_peer(directory->processes[far]))
        far++;
    lock_release();
    char area;
    struct receive_hook hook = {.area = &area, .fragments = FRAGMENTS_ALWAYS};
    MPI_Request request;
    receive_hook_offer(&hook);
    const int code = MPI_Irecv(&area, 1, MPI_BYTE, far, UNUSED_TAG, team->comm, &request);
    receive_hook_offer(NULL);
    if (code == MPI_SUCCESS) {
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return hook.diverted;
}

/* UCX, unless that could put the kernel's TCP in place of a faster network that only MPI has. */
static int network_choose(const struct team *team, struct directory *directory)
{
    struct ucx_survey survey;
    int suits = host_runs_on_ucx(team, directory) ||
                (ucx_survey(&survey) == MPI_SUCCESS && survey.has_rdma);
    TRY(collective_allreduce(&suits, 1, MPI_INT, MPI_MIN, team->comm));
    directory->network = suits ? NETWORK_UCX : NETWORK_MPI;
    return MPI_SUCCESS;
}
#else
#define network_choose(team, directory) MPI_SUCCESS
#endif

static int directory_fill(const struct team *team, enum transport_choice choice,
                          struct directory *directory)
{
    TRY(collective_allgather(&this_process, directory->processes, sizeof this_process, team->comm));
    bool needs_network = team->size > 1;
    directory->shares_memory = choice != TRANSPORT_UCX && choice != TRANSPORT_MPI;
    if (directory->shares_memory)
        TRY(team_agree(team, link_node(team, &needs_network)));
    if (!needs_network)
        return MPI_SUCCESS;
    if (choice == TRANSPORT_SHM)
        return error_set(MPI_ERR_ARG, "ACCRUE_TRANSPORT is shm, and the communicator spans nodes");
    directory->network =
        choice == TRANSPORT_UCX || choice == TRANSPORT_SHM_UCX ? NETWORK_UCX : NETWORK_MPI;
    if (choice == TRANSPORT_AUTO)
        TRY(network_choose(team, directory));
    return (directory->network == NETWORK_UCX ? link_by_ucx : link_by_mpi)(team, directory);
}

int directory_create(const struct team *team, enum transport_choice choice,
                     struct directory **directory)
{
    struct directory *made = calloc(1, sizeof *made);
    if (made) {
        made->peers = calloc((size_t)team->size, sizeof(struct peer *));
        made->processes = malloc((size_t)team->size * sizeof *made->processes);
    }
    int code = team_agree(team, made && made->peers && made->processes
                                    ? MPI_SUCCESS
                                    : error_no_memory("the table of ranks"));
    if (code == MPI_SUCCESS)
        code = directory_fill(team, choice, made);
    if (code == MPI_SUCCESS)
        *directory = made;
    else
        directory_free(made);
    return code;
}

void directory_free(struct directory *directory)
{
    if (!directory)
        return;
    free((void *)directory->peers);
    free(directory->processes);
    free(directory->address);
    free(directory->varying);
    free(directory);
}

OUT_OF_LINE struct peer *directory_connect(struct directory *directory, int rank)
{
    const uint64_t process = directory->processes[rank];
    struct peer *peer = NULL;
    if (directory->shares_memory || process == this_process)
        peer = shm_peer(process);
    if (!peer && (directory->network == NETWORK_NONE || process == this_process))
        peer = peer_out_of_memory();
    else if (!peer && directory->network == NETWORK_UCX)
        peer = ucx_peer(process, address_of(directory, rank), directory->address_length);
    else if (!peer)
        peer = mpi_peer(process);
    directory->peers[rank] = peer;
    return peer;
}
