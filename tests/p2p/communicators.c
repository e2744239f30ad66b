/* Every kind of communicator, many at once, and what they cost when idle. */
#include "support.h"

#include <dirent.h>
#include <time.h>

static void exchange_short_and_long(MPI_Comm comm)
{
    ring_exchange(comm, 3);
    ring_exchange(comm, long_length());
}

/* Takes the parent, and frees it before the copy is used. */
static void exchange_on_a_copy(MPI_Comm parent)
{
    MPI_Comm comm = harness_comm_dup(parent);
    int relation = MPI_UNEQUAL;
    MPI_Comm_compare(parent, comm, &relation);
    EXPECT_EQ(relation, MPI_CONGRUENT);
    MPI_Comm_free(&parent);
    exchange_short_and_long(comm);
    EXPECT_OK(MPI_Comm_free(&comm));
}

/* First, so that the engine meets its peers a few at a time. */
static void split_communicators_have_their_own_ranks(void)
{
    const int colours[] = {harness.rank / 2, harness.rank % 2, harness.rank > 0, 0};
    for (int i = 0; i < LENGTH_OF(colours); i++) {
        MPI_Comm part = MPI_COMM_NULL;
        MPI_Comm_split(MPI_COMM_WORLD, colours[i], -harness.rank, &part);
        exchange_on_a_copy(part);
    }
}

static void comm_self_works(void)
{
    MPI_Comm comm = harness_comm_dup(MPI_COMM_SELF);
    exchange_short_and_long(comm);
    exchange_short_and_long(MPI_COMM_SELF);
    MPI_Comm_free(&comm);
}

static void a_cartesian_communicator_keeps_its_topology(void)
{
    const int periodic = 1;
    MPI_Comm grid = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &harness.size, &periodic, 1, &grid);
    MPI_Comm comm = harness_comm_dup(grid);
    int topology = MPI_UNDEFINED;
    MPI_Topo_test(comm, &topology);
    EXPECT_EQ(topology, MPI_CART);
    exchange_short_and_long(comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&grid);
}

/* Rank 0 alone faces all the others, in reverse order. */
static MPI_Comm intercommunicator_create(void)
{
    MPI_Comm side = MPI_COMM_NULL;
    MPI_Comm bridge = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, harness.rank > 0, -harness.rank, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, harness.rank > 0 ? 0 : harness.size - 1, 0,
                         &bridge);
    MPI_Comm comm = harness_comm_dup(bridge);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
    return comm;
}

static void an_intercommunicator_names_remote_ranks(void)
{
    if (harness.size == 1) {
        harness_skip("needs two ranks");
        return;
    }
    MPI_Comm comm = intercommunicator_create();
    const int remotes = harness.rank == 0 ? harness.size - 1 : 1;
    const int64_t count = long_length();
    uint64_t *sent = items_new(count, sent_by(harness.rank));
    for (int remote = 0; remote < remotes; remote++) {
        uint64_t *held = items_new(count, 1);
        const int world_rank = harness.rank == 0 ? harness.size - 1 - remote : 0;
        MPI_Status status;
        EXPECT_OK(MPIX_Sendrecv_accumulate(sent, count, ITEM, remote, harness.rank, held, count,
                                           ITEM, MPI_SUM, MPI_ANY_SOURCE, world_rank, comm,
                                           &status));
        EXPECT_STATUS(&status, remote, world_rank, count);
        EXPECT_ITEMS(held, count, 1 + sent_by(world_rank));
        free(held);
    }
    EXPECT_ERROR(MPIX_Send_accumulate(sent, 1, ITEM, remotes, 0, comm), MPI_ERR_RANK, "dest");
    free(sent);
    MPI_Comm_free(&comm);
}

static void a_copy_inherits_attributes_and_the_error_handler(void)
{
    static int value;
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(harness_comm(), key, &value);
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT_OK(Accrue_Comm_dup(harness_comm(), MPI_INFO_NULL, &comm));

    const int *copied = NULL;
    int found = 0;
    MPI_Comm_get_attr(comm, key, &copied, &found);
    EXPECT(found && copied == &value);
    EXPECT_ERROR(MPIX_Send_accumulate(&value, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT, "-1");
    exchange_short_and_long(comm);
    MPI_Comm_free(&comm);
    MPI_Comm_delete_attr(harness_comm(), key);
    MPI_Comm_free_keyval(&key);
}

static void expect_route(MPI_Comm comm, bool engine)
{
    const int64_t before = harness_stat("eager_messages");
    harness_barrier();
    ring_exchange(comm, 1);
    EXPECT_EQ(harness_stat("eager_messages") - before, engine);
}

/* MPI gives a freed handle out again at once. */
static void plain_copies_and_reused_handles_are_ordinary(void)
{
    for (int i = 0; i < 3; i++) {
        MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
        MPI_Comm plain = MPI_COMM_NULL;
        MPI_Comm_dup(comm, &plain);
        expect_route(plain, false);
        MPI_Comm_free(&plain);
        expect_route(comm, harness.engine);
        MPI_Comm_free(&comm);
        MPI_Comm_dup(MPI_COMM_WORLD, &plain);
        expect_route(plain, false);
        MPI_Comm_free(&plain);
    }
}

static void pending_operations_outlive_their_communicator(void)
{
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    const int64_t count = long_length();
    uint64_t *sent = items_new(count, 1);
    uint64_t *held = items_new(count, 10);
    Accrue_Request requests[2];
    harness_sleep(0.005 * harness.rank);
    EXPECT_OK(MPIX_Isend_accumulate(sent, count, ITEM, next_rank(), 0, comm, &requests[0]));
    EXPECT_OK(
        MPIX_Irecv_accumulate(held, count, ITEM, MPI_SUM, previous_rank(), 0, comm, &requests[1]));
    MPI_Comm_free(&comm);
    EXPECT_OK(Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EXPECT_ITEMS(held, count, 11);
    free(sent);
    free(held);
}

static int directory_size(const char *path)
{
    int entries = 0;
    DIR *directory = opendir(path);
    EXPECT(directory);
    while (directory && readdir(directory))
        entries++;
    if (directory)
        closedir(directory);
    return entries;
}

enum { MANY = 24 };

/* All carry one tag at once, and each rank takes and frees them in an order of its own. */
static void use_and_free_in_any_order(MPI_Comm comms[MANY])
{
    static const int strides[] = {1, 5, 7, 23};
    uint64_t sent[MANY];
    Accrue_Request requests[MANY];
    for (int i = 0; i < MANY; i++) {
        sent[i] = 100 + (uint64_t)i;
        EXPECT_OK(MPIX_Isend_accumulate(&sent[i], 1, ITEM, next_rank(), 0, comms[i], &requests[i]));
    }
    for (int k = 0; k < MANY; k++) {
        const int i = (k + 1) * strides[harness.rank % LENGTH_OF(strides)] % MANY;
        uint64_t held = 0;
        EXPECT_OK(MPIX_Recv_accumulate(&held, 1, ITEM, MPI_SUM, previous_rank(), MPI_ANY_TAG,
                                       comms[i], MPI_STATUS_IGNORE));
        EXPECT(held == sent[i]);
        MPI_Comm_free(&comms[i]);
    }
    EXPECT_OK(Accrue_Waitall(MANY, requests, MPI_STATUSES_IGNORE));
}

/* Another worker, or another connection, would show as file descriptors. */
static void many_communicators_share_one_thread_worker_and_window(void)
{
    exchange_short_and_long(harness_comm());
    const int threads = directory_size("/proc/self/task");
    const int descriptors = directory_size("/proc/self/fd");
    const int64_t shared = harness_stat("shared_memory_bytes");
    MPI_Comm comms[MANY];
    for (int i = 0; i < MANY; i++) {
        comms[i] = harness_comm_dup(MPI_COMM_WORLD);
        ring_exchange(comms[i], 10);
    }
    EXPECT_EQ(directory_size("/proc/self/task"), threads);
    EXPECT_BETWEEN(directory_size("/proc/self/fd"), 0, descriptors + MANY / 2);
    EXPECT_EQ(harness_stat("shared_memory_bytes"), shared);
    use_and_free_in_any_order(comms);
}

static int64_t cpu_microseconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void expect_idle(void)
{
    harness_barrier();
    harness_sleep(0.05);
    const int64_t before = cpu_microseconds();
    harness_sleep(0.3);
    if (!harness.sanitized)
        EXPECT_BETWEEN(cpu_microseconds() - before, 0, 3000);
    harness_barrier();
}

static void an_idle_process_uses_no_cpu_even_with_a_receive_pending(void)
{
    exchange_short_and_long(harness_comm());
    expect_idle();
    uint64_t items[2] = {1, 2};
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    EXPECT_OK(MPIX_Irecv_accumulate(&items[0], 1, ITEM, MPI_SUM, previous_rank(), 0, harness_comm(),
                                    &request));
    expect_idle();
    EXPECT_OK(MPIX_Send_accumulate(&items[1], 1, ITEM, next_rank(), 0, harness_comm()));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT(items[0] == 3);
}

static void ten_thousand_communicators_leave_memory_flat(void)
{
    for (int i = -200; i < 10000 && !harness_failed(); i++) {
        if (i == 0)
            harness_peak_mark();
        MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
        ring_exchange(comm, 10);
        MPI_Comm_free(&comm);
    }
    if (!harness.sanitized)
        EXPECT_BETWEEN(harness_peak_growth(), 0, MIB);
}

static void all_pairs_exchange_within_the_shared_memory_budget(void)
{
    const int64_t count = 40000;
    uint64_t *sent = items_new(count, sent_by(harness.rank));
    uint64_t *held = items_new(count, 0);
    Accrue_Request *requests = harness_alloc(2 * (size_t)harness.size * sizeof(Accrue_Request));
    uint64_t total = 0;
    for (int rank = 0; rank < harness.size; rank++) {
        total += sent_by(rank);
        EXPECT_OK(MPIX_Isend_accumulate(sent, count, ITEM, rank, 0, harness_comm(),
                                        &requests[harness.size + rank]));
    }
    for (int rank = 0; rank < harness.size; rank++)
        EXPECT_OK(MPIX_Irecv_accumulate(held, count, ITEM, MPI_SUM, MPI_ANY_SOURCE, 0,
                                        harness_comm(), &requests[rank]));
    EXPECT_OK(Accrue_Waitall(2 * harness.size, requests, MPI_STATUSES_IGNORE));
    EXPECT_ITEMS(held, count, total);
    EXPECT_BETWEEN(harness_stat("shared_memory_bytes"), 1, 512L * KIB - 1);
    EXPECT_BETWEEN(harness_stat("buffered_bytes_peak"), 0, 2L * MIB);
    EXPECT_EQ(harness_stat("ucx_bytes") + harness_stat("mpi_bytes") > 0, harness.nodes > 1);
    free(requests);
    free(sent);
    free(held);
}

HARNESS_MAIN("3 streamed, 1 shm, 4 shm, 2 shm multiple tiny, 3 tcp, 4 nodes, "
             "2 shm large, 2 tcp large only=ten_thousand_communicators_leave_memory_flat, "
             "32 shm large only=all_pairs_exchange_within_the_shared_memory_budget, "
             "32 four-nodes large only=all_pairs_exchange_within_the_shared_memory_budget",
             TEST(split_communicators_have_their_own_ranks), TEST(comm_self_works),
             TEST(a_cartesian_communicator_keeps_its_topology),
             TEST(an_intercommunicator_names_remote_ranks),
             TEST(a_copy_inherits_attributes_and_the_error_handler),
             TEST(plain_copies_and_reused_handles_are_ordinary),
             TEST(pending_operations_outlive_their_communicator),
             TEST(many_communicators_share_one_thread_worker_and_window),
             TEST(an_idle_process_uses_no_cpu_even_with_a_receive_pending),
             LARGE_TEST(ten_thousand_communicators_leave_memory_flat),
             LARGE_TEST(all_pairs_exchange_within_the_shared_memory_budget))
