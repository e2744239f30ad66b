/* The transport for networks without UCX. Each packet is one message of the host MPI's.
 *
 * MPI may not be called under the lock. So the engine's calls only queue parcels, and the pump,
 * which one thread runs at a time, hands them to MPI and brings back those that are complete. */
#include "transport/transport.h"

#include "host/collective.h"
#include "util/lock.h"
#include "util/pool.h"
#include "util/stats.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PAYLOAD = MIB,             /* each costs a handshake, and must stay in cache */
    BACKLOG_MAX = 2 * MAX_PAYLOAD, /* of one lane to one peer */
    PROBE_INTERVAL = 32,           /* pumps, while there are requests to test */
    TESTED_MAX = 4                 /* of one queue at a time */
};

static const int64_t ROOMS_MAX[LANES] = {[LANE_PROMPT] = 32, [LANE_HELD] = 1024};
static const char HAS_FAILED[] = "the host MPI failed to carry a packet";

/* A communicator of Accrue's own. It lasts until MPI_Finalize, because a packet that was still on
   its way could otherwise match a receive on the next one that the program makes. */
struct carrier {
    struct carrier *next;
    MPI_Comm comm;
    int size;
    bool joins_worlds;
    uint64_t *processes; /* by rank */
    struct member {
        uint64_t process;
        int rank;
    } members[]; /* by process */
};

struct wire_header {
    struct header header;
    uint64_t after; /* the prompt packets that were sent before it */
};

/* A packet and its request, on its way out or in. */
struct parcel {
    struct list link;
    struct mpi_peer *peer;
    MPI_Request request;
    enum lane lane;
    int bytes; /* of the message */
    bool is_outgoing, is_room, has_failed;
    char *block;             /* from the pool */
    struct wire_header wire; /* the message starts here */
    char payload[];          /* on a cache line */
};

struct mpi_peer {
    struct peer peer;
    const struct carrier *carrier;
    int rank;

    struct tally tallies[LANES];
    int64_t expected[LANES], rooms[LANES];
    struct list short_of_rooms;

    /* The pump's. MPI matches a peer's messages in the order of these queues. */
    struct list outgoing[LANES], incoming[LANES], active;
    uint64_t prompt_arrivals;
};

atomic_bool mpi_is_open, mpi_has_queued, mpi_takes_helper;

static struct pool parcels = {.limit = 256 * MIB};
static struct list queued = LIST_INITIALIZER(queued), arrived = LIST_INITIALIZER(arrived);
static struct list short_of_rooms = LIST_INITIALIZER(short_of_rooms);
static struct carrier *carriers; /* oldest first */
static struct parcel *claimed;
static int64_t backlog;

static pthread_mutex_t pump_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list active_peers = LIST_INITIALIZER(active_peers);

static struct parcel *parcel_of(const struct list *link)
{
    return container_of(link, struct parcel, link);
}

/* ---- The engine's side, under the lock ---- */

static struct parcel *parcel_create(struct mpi_peer *peer, enum lane lane, int64_t payload)
{
    char *block = pool_get(&parcels, (int64_t)sizeof(struct parcel) + CACHE_LINE + payload);
    const size_t shift = -((uintptr_t)block + offsetof(struct parcel, payload)) % CACHE_LINE;
    struct parcel *parcel = block ? (void *)(block + shift) : NULL;
    if (parcel)
        *parcel = (struct parcel){.peer = peer,
                                  .block = block,
                                  .request = MPI_REQUEST_NULL,
                                  .lane = lane,
                                  .bytes = (int)((int64_t)sizeof parcel->wire + payload)};
    else
        peer_fail(&peer->peer, "no memory for a packet");
    return parcel;
}

static int64_t parcel_weight(const struct parcel *parcel)
{
    return max64(parcel->bytes, PAYLOAD_FLOOR);
}

static void note_queued(void)
{
    atomic_store_explicit(&mpi_has_queued, true, memory_order_relaxed);
}

/* An unattended peer's prompt packets are bounded by its credit, and must never wait for it. */
static char *mpi_claim(struct peer *peer, const struct header *header, int64_t bytes)
{
    struct mpi_peer *to = container_of(peer, struct mpi_peer, peer);
    const enum lane lane = header->flags & HEADER_HELD ? LANE_HELD : LANE_PROMPT;
    const bool may_wait =
        lane == LANE_HELD ? !(header->flags & HEADER_FORCED) : !peer->is_unattended;
    if (may_wait && to->tallies[lane].backlog >= BACKLOG_MAX)
        return NULL;
    claimed = parcel_create(to, lane, bytes);
    return claimed ? claimed->payload : NULL;
}

static void mpi_commit(struct peer *peer, const struct header *header, int64_t bytes)
{
    (void)bytes;
    struct mpi_peer *to = container_of(peer, struct mpi_peer, peer);
    claimed->wire = (struct wire_header){*header, to->tallies[LANE_PROMPT].sent};
    claimed->is_outgoing = true;
    to->tallies[claimed->lane].sent++;
    to->tallies[claimed->lane].backlog += parcel_weight(claimed);
    backlog += parcel_weight(claimed);
    list_append(&queued, &claimed->link);
    note_queued();
}

struct tally mpi_tally(const struct peer *peer, enum lane lane)
{
    return ((const struct mpi_peer *)peer)->tallies[lane];
}

static bool lacks_room(const struct mpi_peer *from, enum lane lane)
{
    return from->rooms[lane] < min64(from->expected[lane], ROOMS_MAX[lane]) && !from->peer.failure;
}

void mpi_expect(struct peer *peer, enum lane lane, int64_t change)
{
    struct mpi_peer *from = container_of(peer, struct mpi_peer, peer);
    from->expected[lane] += change;
    if (lacks_room(from, lane) && list_is_empty(&from->short_of_rooms)) {
        list_append(&short_of_rooms, &from->short_of_rooms);
        note_queued();
    }
}

static void rooms_queue(struct mpi_peer *from)
{
    list_remove(&from->short_of_rooms);
    for (enum lane lane = 0; lane < LANES; lane++) {
        for (struct parcel *room;
             lacks_room(from, lane) && (room = parcel_create(from, lane, MAX_PAYLOAD));) {
            room->is_room = true;
            from->rooms[lane]++;
            list_append(&queued, &room->link);
        }
    }
}

/* One packet only: the next may belong to a receive that the caller is about to post. */
static bool mpi_poll(void)
{
    if (list_is_empty(&arrived))
        return false;
    struct parcel *parcel = parcel_of(arrived.next);
    struct mpi_peer *from = parcel->peer;
    const int64_t bytes = parcel->bytes - (int64_t)sizeof parcel->wire;
    list_remove(&parcel->link);
    stats_count(STAT_mpi_packets, bytes);
    transport_client.arrive(&from->peer, &parcel->wire.header, parcel->payload, bytes);
    from->rooms[parcel->lane] -= parcel->is_room;
    mpi_expect(&from->peer, parcel->lane, 0);
    pool_put(&parcels, parcel->block);
    return true;
}

static int members_compare(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    return (first->process > second->process) - (first->process < second->process);
}

/* The oldest that has the process, which is also the one that the process finds this one in. */
static const struct carrier *carrier_find(uint64_t process, int *rank)
{
    for (const struct carrier *carrier = carriers; carrier; carrier = carrier->next) {
        const struct member *member =
            bsearch(&(struct member){.process = process}, carrier->members, (size_t)carrier->size,
                    sizeof *member, members_compare);
        if (member) {
            *rank = member->rank;
            return carrier;
        }
    }
    return NULL;
}

struct peer *mpi_peer(uint64_t process)
{
    struct peer *known = peer_find(&mpi_transport, process);
    if (known)
        return known;
    struct mpi_peer *added = calloc(1, sizeof *added);
    if (!added)
        return peer_out_of_memory();
    added->carrier = carrier_find(process, &added->rank);
    added->peer.max_payload = added->peer.best_payload = MAX_PAYLOAD;
    added->peer.is_unattended = !(process & this_process & PROCESS_IS_THREADED);
    added->peer.is_foreign = added->carrier && added->carrier->joins_worlds;
    added->peer.failure = mpi_is_open ? NULL : "MPI is finishing";
    list_init(&added->short_of_rooms);
    list_init(&added->active);
    for (enum lane lane = 0; lane < LANES; lane++) {
        list_init(&added->outgoing[lane]);
        list_init(&added->incoming[lane]);
    }
    peer_add(&added->peer, &mpi_transport, process);
    return &added->peer;
}

/* MPI has nothing to sleep on, so where the helper may call it and has cause to, it polls. */
static bool mpi_listen(bool for_all)
{
    return !(for_all && mpi_takes_helper);
}

static bool mpi_is_busy(void)
{
    return mpi_takes_helper && (backlog > 0 || mpi_has_queued || !list_is_empty(&arrived));
}

static void do_nothing(void)
{
}

struct transport mpi_transport = {.claim = mpi_claim,
                                  .commit = mpi_commit,
                                  .poll = mpi_poll,
                                  .listen = mpi_listen,
                                  .stop_listening = do_nothing,
                                  .is_busy = mpi_is_busy,
                                  .stop = do_nothing};

/* ---- The pump, under its own mutex ---- */

/* Gives MPI's answer for the request that has just been started. */
static void parcel_track(struct parcel *parcel, int code)
{
    struct mpi_peer *peer = parcel->peer;
    parcel->has_failed = code != MPI_SUCCESS;
    if (unlikely(parcel->has_failed))
        parcel->request = MPI_REQUEST_NULL;
    list_append(&(parcel->is_outgoing ? peer->outgoing : peer->incoming)[parcel->lane],
                &parcel->link);
    if (list_is_empty(&peer->active))
        list_append(&active_peers, &peer->active);
}

/* A held packet must not count as gone just because MPI has buffered it. */
static int parcel_start(struct parcel *parcel)
{
    const int rank = parcel->peer->rank, tag = (int)parcel->lane;
    MPI_Comm comm = parcel->peer->carrier->comm;
    if (!parcel->is_outgoing)
        return MPI_Irecv(&parcel->wire, parcel->bytes, MPI_BYTE, rank, tag, comm, &parcel->request);
    return (parcel->lane == LANE_HELD ? MPI_Issend : MPI_Isend)(
        &parcel->wire, parcel->bytes, MPI_BYTE, rank, tag, comm, &parcel->request);
}

static bool pump_out(void)
{
    if (!mpi_has_queued)
        return false;
    struct list batch = LIST_INITIALIZER(batch);
    lock_acquire();
    while (!list_is_empty(&short_of_rooms))
        rooms_queue(container_of(short_of_rooms.next, struct mpi_peer, short_of_rooms));
    list_append(&queued, &batch); /* which becomes the list's head */
    list_remove(&queued);
    atomic_store_explicit(&mpi_has_queued, false, memory_order_relaxed);
    lock_release();
    list_for_each (link, &batch)
        parcel_track(parcel_of(link), parcel_start(parcel_of(link)));
    return true;
}

/* Looks at one carrier for a prompt packet that found no room. */
static bool pump_in(void)
{
    static const struct carrier *carrier;
    MPI_Message message;
    MPI_Status status;
    int found = 0, bytes = 0;
    carrier = carrier && carrier->next ? carrier->next : carriers;
    if (MPI_Improbe(MPI_ANY_SOURCE, LANE_PROMPT, carrier->comm, &found, &message, &status) !=
            MPI_SUCCESS ||
        !found)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    lock_acquire();
    struct peer *from = mpi_peer(carrier->processes[status.MPI_SOURCE]);
    struct parcel *parcel = from->transport == &mpi_transport
                                ? parcel_create((struct mpi_peer *)from, LANE_PROMPT,
                                                max64(bytes - (int64_t)sizeof parcel->wire, 0))
                                : NULL;
    lock_release();
    if (parcel)
        parcel_track(
            parcel, MPI_Imrecv(&parcel->wire, parcel->bytes, MPI_BYTE, &message, &parcel->request));
    return true;
}

struct trial {
    int count;
    struct parcel *parcels[64];
    MPI_Request requests[64];
};

static void trial_run(struct trial *trial)
{
    int done = 0, indices[COUNT_OF(trial->requests)];
    MPI_Status statuses[COUNT_OF(trial->requests)];
    if (trial->count == 0)
        return;
    const int code = MPI_Testsome(trial->count, trial->requests, &done, indices, statuses);
    for (int i = 0; i < done; i++) {
        struct parcel *parcel = trial->parcels[indices[i]];
        parcel->request = MPI_REQUEST_NULL;
        if (parcel->is_room)
            MPI_Get_count(&statuses[i], MPI_BYTE, &parcel->bytes);
        parcel->has_failed = (code != MPI_SUCCESS && statuses[i].MPI_ERROR != MPI_SUCCESS) ||
                             parcel->bytes < (int)sizeof parcel->wire;
    }
    trial->count = 0;
}

static void trial_add(struct trial *trial, struct list *queue)
{
    int added = 0;
    list_for_each (link, queue) {
        struct parcel *parcel = parcel_of(link);
        if (added++ == TESTED_MAX)
            return;
        if (parcel->request == MPI_REQUEST_NULL)
            continue;
        trial->parcels[trial->count] = parcel;
        trial->requests[trial->count++] = parcel->request;
        if (trial->count == COUNT_OF(trial->requests))
            trial_run(trial);
    }
}

/* Its first parcel, if that is complete and its turn has come. */
static struct parcel *queue_ready(const struct list *queue)
{
    struct parcel *first = list_is_empty(queue) ? NULL : parcel_of(queue->next);
    if (!first || first->request != MPI_REQUEST_NULL)
        return NULL;
    return first->is_outgoing || first->has_failed ||
                   first->wire.after <= first->peer->prompt_arrivals
               ? first
               : NULL;
}

static void parcel_retire(struct parcel *parcel)
{
    struct mpi_peer *peer = parcel->peer;
    list_remove(&parcel->link);
    if (unlikely(parcel->has_failed))
        peer_fail(&peer->peer, HAS_FAILED);
    if (parcel->is_outgoing) {
        peer->tallies[parcel->lane].gone++;
        peer->tallies[parcel->lane].backlog -= parcel_weight(parcel);
        backlog -= parcel_weight(parcel);
    }
    peer->prompt_arrivals += !parcel->is_outgoing && parcel->lane == LANE_PROMPT;
    if (parcel->is_outgoing || parcel->has_failed)
        pool_put(&parcels, parcel->block);
    else
        list_append(&arrived, &parcel->link);
}

static bool queue_retire(const struct list *queue)
{
    struct parcel *parcel = queue_ready(queue);
    if (!parcel)
        return false;
    lock_acquire();
    for (; parcel; parcel = queue_ready(queue))
        parcel_retire(parcel);
    lock_release();
    return true;
}

static bool pump_completions(void)
{
    struct trial trial;
    bool moved = false;
    trial.count = 0;
    list_for_each (link, &active_peers) {
        struct mpi_peer *peer = container_of(link, struct mpi_peer, active);
        for (enum lane lane = 0; lane < LANES; lane++) {
            trial_add(&trial, &peer->incoming[lane]);
            trial_add(&trial, &peer->outgoing[lane]);
        }
    }
    trial_run(&trial);
    list_for_each (link, &active_peers) {
        struct mpi_peer *peer = container_of(link, struct mpi_peer, active);
        bool is_idle = true;
        for (enum lane lane = 0; lane < LANES; lane++) {
            moved |= queue_retire(&peer->incoming[lane]);
            moved |= queue_retire(&peer->outgoing[lane]);
            is_idle &= list_is_empty(&peer->incoming[lane]) && list_is_empty(&peer->outgoing[lane]);
        }
        if (is_idle)
            list_remove(link);
    }
    return moved;
}

/* If another thread is pumping, MPI is threaded, and the helper sees to whatever is left. */
static bool pump_enter(bool is_helper)
{
    if (pthread_mutex_trylock(&pump_mutex) != 0)
        return false;
    const bool may = is_helper ? mpi_takes_helper : mpi_is_open;
    if (!may)
        pthread_mutex_unlock(&pump_mutex);
    return may;
}

/* MPICH stops locking as soon as MPI_Finalize is called. */
static void pump_bar_helper(void)
{
    pthread_mutex_lock(&pump_mutex);
    mpi_takes_helper = false;
    pthread_mutex_unlock(&pump_mutex);
}

OUT_OF_LINE void mpi_flush(void)
{
    if (!pump_enter(false))
        return;
    (void)pump_out();
    pthread_mutex_unlock(&pump_mutex);
}

OUT_OF_LINE bool mpi_pump(bool is_helper)
{
    if (!pump_enter(is_helper))
        return false;
    /* Each look at MPI may cost a system call, and a packet that is awaited has a room. */
    static unsigned until_probe;
    bool moved = pump_out();
    if (until_probe-- == 0 || list_is_empty(&active_peers))
        until_probe = pump_in() ? 0 : PROBE_INTERVAL;
    moved |= pump_completions();
    pthread_mutex_unlock(&pump_mutex);
    return moved;
}

/* ---- Carriers ---- */

static bool comm_joins_worlds(MPI_Comm comm)
{
    MPI_Group all, world, strangers;
    int count = 0;
    MPI_Comm_group(comm, &all);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_difference(all, world, &strangers);
    MPI_Group_size(strangers, &count);
    if (count > 0)
        MPI_Group_free(&strangers);
    MPI_Group_free(&world);
    MPI_Group_free(&all);
    return count > 0;
}

static void carrier_add(struct carrier *carrier, const uint64_t processes[], int size)
{
    carrier->joins_worlds = comm_joins_worlds(carrier->comm);
    carrier->size = size;
    carrier->processes = (uint64_t *)(carrier->members + size);
    for (int rank = 0; rank < size; rank++)
        carrier->members[rank] = (struct member){carrier->processes[rank] = processes[rank], rank};
    qsort(carrier->members, (size_t)size, sizeof *carrier->members, members_compare);
    pthread_mutex_lock(&pump_mutex);
    lock_acquire();
    struct carrier **last = &carriers;
    while (*last)
        last = &(*last)->next;
    *last = carrier;
    if (carrier == carriers)
        transports_add(&mpi_transport);
    mpi_is_open = true;
    mpi_takes_helper = host.is_threaded;
    lock_release();
    pthread_mutex_unlock(&pump_mutex);
    if (host.is_threaded)
        lifetime_before_end(pump_bar_helper);
}

int mpi_link(MPI_Comm comm, const uint64_t processes[], int size)
{
    int is_linked = true;
    lock_acquire();
    for (int i = 0; i < size && is_linked; i++)
        is_linked = carrier_find(processes[i], &(int){0}) != NULL;
    lock_release();
    TRY(collective_allreduce(&is_linked, 1, MPI_INT, MPI_MIN, comm));
    if (is_linked)
        return MPI_SUCCESS;
    struct carrier *carrier =
        calloc(1, sizeof *carrier + (size_t)size * (sizeof(struct member) + sizeof *processes));
    int code = collective_agree_allocated(carrier, "the table of ranks", comm);
    if (code == MPI_SUCCESS)
        code = collective_agree(CHECK_MPI(MPI_Comm_dup(comm, &carrier->comm)), comm);
    if (code == MPI_SUCCESS)
        carrier_add(carrier, processes, size);
    else
        free(carrier);
    return code;
}

/* A parcel that MPI will not let go of is left to it. False if there was one. */
static bool queue_abandon(struct list *queue, struct list *spent)
{
    bool is_clean = true;
    list_for_each (link, queue) {
        struct parcel *parcel = parcel_of(link);
        int done = parcel->request == MPI_REQUEST_NULL;
        if (!done && parcel->is_room)
            MPI_Cancel(&parcel->request);
        if (!done)
            MPI_Test(&parcel->request, &done, MPI_STATUS_IGNORE);
        list_remove(link);
        if (done)
            list_append(spent, link);
        else
            MPI_Request_free(&parcel->request);
        is_clean &= done;
    }
    return is_clean;
}

static void parcels_free(struct list *list)
{
    list_for_each (link, list)
        pool_put(&parcels, parcel_of(link)->block);
    list_init(list);
}

void mpi_close(void)
{
    struct list spent = LIST_INITIALIZER(spent);
    bool is_clean = true;
    pthread_mutex_lock(&pump_mutex);
    list_for_each (link, &active_peers) {
        struct mpi_peer *peer = container_of(link, struct mpi_peer, active);
        for (enum lane lane = 0; lane < LANES; lane++) {
            is_clean &= queue_abandon(&peer->incoming[lane], &spent);
            is_clean &= queue_abandon(&peer->outgoing[lane], &spent);
        }
    }
    lock_acquire();
    mpi_is_open = mpi_has_queued = false;
    for (struct peer *peer = all_peers; peer; peer = peer->next)
        if (peer->transport == &mpi_transport)
            peer_fail(peer, "MPI is finishing");
    parcels_free(&spent);
    parcels_free(&queued);
    parcels_free(&arrived);
    pool_drain(&parcels);
    struct carrier *carrier = carriers;
    carriers = NULL;
    lock_release();
    for (struct carrier *next; carrier; carrier = next) {
        next = carrier->next;
        if (is_clean)
            MPI_Comm_free(&carrier->comm);
        free(carrier);
    }
    pthread_mutex_unlock(&pump_mutex);
}
