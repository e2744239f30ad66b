/* Settings from info and the environment: their spellings, effects and mistakes. Two ranks. */
#include "support.h"

#include <string.h>

/* How much one exchange adds to a counter. */
static int64_t counted(MPI_Comm comm, int64_t bytes, const char *counter)
{
    const int64_t before = harness_stat(counter);
    harness_barrier();
    ring_exchange(comm, bytes / ITEM_BYTES);
    const int64_t after = harness_stat(counter);
    harness_barrier();
    return after - before;
}

static int64_t counted_with(const char *key, const char *value, int64_t bytes, const char *counter)
{
    MPI_Comm comm = MPI_COMM_NULL;
    harness_note("%s=%s", key, value);
    if (!EXPECT_OK(engine_comm_with(key, value, &comm)))
        return -1;
    const int64_t change = counted(comm, bytes, counter);
    MPI_Comm_free(&comm);
    return change;
}

static void sizes_have_many_spellings(void)
{
    static const char *const spellings[] = {"65536", "64k", "64K", "64KiB", "64kb", "0.0625M"};
    for (int i = 0; i < LENGTH_OF(spellings); i++) {
        EXPECT_EQ(counted_with("accrue_eager_limit", spellings[i], 64 * KIB, "eager_messages"), 1);
        EXPECT_EQ(counted_with("accrue_eager_limit", spellings[i], 64 * KIB + 8, "eager_messages"),
                  0);
    }
}

static void each_info_key_has_its_effect(void)
{
    EXPECT_EQ(counted_with("accrue_eager_limit", "0", 8, "rendezvous_messages"), 1);
    EXPECT_EQ(counted_with("accrue_buffer", "1K", 8 * KIB, "rendezvous_messages"), 1);
    EXPECT(counted_with("accrue_chunk_size", "100", 8000, "shm_packets") >= 80);
    EXPECT(counted_with("accrue_chunk_size", "auto", 8000, "shm_packets") < 8);
    EXPECT(counted_with("accrue_kernels", "MPI", 8000, "reduce_local_calls") > 0);
    EXPECT_EQ(counted_with("accrue_kernels", "auto", 8000, "reduce_local_calls"), 0);
    EXPECT(counted_with("accrue_transport", "shm", 8000, "shm_bytes") >= 8000);
    EXPECT(counted_with("accrue_transport", "mpi", 8000, "mpi_bytes") >= 8000);
#ifdef HAVE_UCX
    EXPECT(counted_with("accrue_transport", "ucx", 8000, "ucx_bytes") >= 8000);
#endif
}

static void info_leaves_other_communicators_alone(void)
{
    MPI_Comm before = harness_comm();
    EXPECT_EQ(counted_with("accrue_eager_limit", "0", 8, "eager_messages"), 0);
    EXPECT_EQ(counted(before, 8, "eager_messages"), 1);
    EXPECT_EQ(counted_with("another_librarys_key", "x", 8, "eager_messages"), 1);
}

static void bad_info_values_are_refused_by_name(void)
{
    static const char *const bad[][2] = {
        {"accrue_buffer", "lots"},      {"accrue_buffer", "-1"},
        {"accrue_eager_limit", "12Q"},  {"accrue_eager_limit", "99999999999999999999999"},
        {"accrue_chunk_size", "15"},    {"accrue_direct_min", "1K2"},
        {"accrue_transport", "pigeon"}, {"accrue_kernels", "avx2"},
    };
    for (int i = 0; i < LENGTH_OF(bad); i++) {
        MPI_Comm comm = MPI_COMM_NULL;
        EXPECT_ERROR(engine_comm_with(bad[i][0], bad[i][1], &comm), MPI_ERR_ARG, bad[i][0]);
        EXPECT(strstr(Accrue_Last_error(), bad[i][1]));
        EXPECT(comm == MPI_COMM_NULL);
    }
}

static void one_ranks_mistake_is_every_ranks_error(void)
{
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT_ERROR(engine_comm_with("accrue_buffer", harness.rank ? "lots" : "1M", &comm),
                 MPI_ERR_ARG, "lots");
    EXPECT_ERROR(engine_comm_with("accrue_eager_limit", harness.rank ? "1K" : "2K", &comm),
                 MPI_ERR_ARG, "");
    EXPECT(strcasestr(Accrue_Last_error(), "accrue_eager_limit"));
    EXPECT(comm == MPI_COMM_NULL);
    EXPECT_EQ(counted_with("accrue_eager_limit", harness.rank ? "1k" : "1024", 8, "eager_bytes"),
              8);
}

static void an_unknown_info_key_is_named(void)
{
    capture_begin();
    EXPECT_EQ(counted_with("accrue_bufer", "1", 8, "eager_messages"), 1);
    const char *said = capture_end();
    if (harness.rank == 0)
        EXPECT_EQ(count_occurrences(said, "accrue_bufer"), 1);
}

/* The environment is read once, so each test from here on is a job of its own. */

static void the_environment_sets_defaults_for_info_to_override(void)
{
    setenv("ACCRUE_EAGER_LIMIT", "1k", 1);
    setenv("ACCRUE_STREAMING", "No", 1);
    setenv("ACCRUE_KERNELS", "Base", 1);
    setenv("ACCRUE_STATS", "YES", 1);
    setenv("ACCRUE_INBOX_SIZE", "32K", 1);
    EXPECT_EQ(counted(harness_comm(), KIB, "eager_messages"), 1);
    EXPECT_EQ(counted(harness_comm(), 2 * KIB, "eager_messages"), 0);
    EXPECT_EQ(counted_with("accrue_eager_limit", "2K", 2 * KIB, "eager_messages"), 1);
    EXPECT_EQ(counted(MPI_COMM_WORLD, MIB, "host_staged_messages"), 1);
    EXPECT_BETWEEN(harness_stat("shared_memory_bytes"), 32 * KIB, 128 * KIB);
}

static void an_unknown_variable_is_named_once(void)
{
    setenv("ACCRUE_BUFER", "1M", 1);
    setenv("ACCRUE_STREAMING", "on", 1);
    capture_begin();
    ring_exchange(MPI_COMM_WORLD, 1);
    ring_exchange(harness_comm(), 1);
    const char *said = capture_end();
    if (harness.rank == 0)
        EXPECT(count_occurrences(said, "ACCRUE_BUFER") == 1 &&
               count_occurrences(said, "accrue:") == 1);
}

static void a_bad_variable_fails_every_call(void)
{
    setenv("ACCRUE_STREAMING", "perhaps", 1);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    uint64_t item = 0;
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT_ERROR(MPIX_Send_accumulate(&item, 1, ITEM, next_rank(), 0, MPI_COMM_WORLD), MPI_ERR_ARG,
                 "ACCRUE_STREAMING");
    EXPECT_ERROR(
        MPIX_Recv_accumulate(&item, 1, ITEM, MPI_SUM, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
        MPI_ERR_ARG, "perhaps");
    EXPECT_ERROR(Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &comm), MPI_ERR_ARG, "perhaps");
}

static void a_bad_variable_on_one_rank_hangs_nobody(void)
{
    if (harness.rank == 1)
        setenv("ACCRUE_BUFFER", "lots", 1);
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT_ERROR(engine_comm_with("key", "value", &comm), MPI_ERR_ARG, "ACCRUE_BUFFER");
}

static void environments_that_disagree_are_refused(void)
{
    setenv("ACCRUE_CHUNK_SIZE", harness.rank ? "1K" : "2K", 1);
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT_ERROR(engine_comm_with("key", "value", &comm), MPI_ERR_ARG, "ACCRUE_CHUNK_SIZE");
    EXPECT_EQ(counted_with("accrue_chunk_size", "4K", 8, "eager_messages"), 1);
}

static void shared_memory_cannot_be_forced_across_nodes(void)
{
    MPI_Comm comm = MPI_COMM_NULL;
    EXPECT(engine_comm_with("accrue_transport", "shm", &comm) != MPI_SUCCESS);
    EXPECT(strstr(Accrue_Last_error(), "node"));
    ring_exchange(harness_comm(), 1);
}

HARNESS_MAIN(
    "2 shm, 2 shm only=the_environment_sets_defaults_for_info_to_override, "
    "2 shm only=an_unknown_variable_is_named_once, 2 only=a_bad_variable_fails_every_call, "
    "2 only=a_bad_variable_on_one_rank_hangs_nobody, "
    "2 only=environments_that_disagree_are_refused, "
    "2 nodes only=shared_memory_cannot_be_forced_across_nodes",
    TEST(sizes_have_many_spellings), TEST(each_info_key_has_its_effect),
    TEST(info_leaves_other_communicators_alone), TEST(bad_info_values_are_refused_by_name),
    TEST(one_ranks_mistake_is_every_ranks_error), TEST(an_unknown_info_key_is_named),
    LONE_TEST(the_environment_sets_defaults_for_info_to_override),
    LONE_TEST(an_unknown_variable_is_named_once), LONE_TEST(a_bad_variable_fails_every_call),
    LONE_TEST(a_bad_variable_on_one_rank_hangs_nobody),
    LONE_TEST(environments_that_disagree_are_refused),
    LONE_TEST(shared_memory_cannot_be_forced_across_nodes))
