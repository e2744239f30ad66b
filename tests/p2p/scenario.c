/* Small jobs that the scripts judge from outside, by their output and how they end. */
#include "support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void fail_fatally(int64_t on_engine)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    if (on_engine)
        Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &comm);
    MPIX_Send_accumulate(&on_engine, -12345, ITEM, 0, 0, comm);
    puts("still running");
}

/* The engine communicator is left for MPI_Finalize. */
static void make_known_traffic(int64_t count)
{
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    ring_exchange(comm, 100);
    ring_exchange(comm, count);
    uint64_t *items = items_new(count, 1);
    MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), 0, items, 11, ITEM, MPI_SUM,
                             previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(items);
}

static void list_mapped_files(const char *label)
{
    char line[1024];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "/dev/shm/"))
            printf("%s %s", label, strstr(line, "/dev/shm/"));
    if (maps)
        fclose(maps);
    fflush(stdout);
}

static void kill_one_rank(int64_t victim)
{
    uint64_t *items = NULL;
    list_mapped_files("host");
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    Accrue_Alloc_shared(MIB, comm, &items);
    ring_exchange(comm, long_length());
    list_mapped_files("mapped");
    harness_barrier();
    if (harness.rank == victim) {
        puts("dying");
        fflush(stdout);
        harness_sleep(0.05);
        raise(SIGKILL);
    }
    MPIX_Recv_accumulate(items, 1, ITEM, MPI_SUM, (int)victim, 0, comm, MPI_STATUS_IGNORE);
    puts("still running");
}

/* Senders go straight from their last send into MPI_Finalize, whether or not rank 0 is ready. */
static void send_and_leave(int64_t run)
{
    enum { MESSAGES = 20 };
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    const int64_t count = length_at((int)(run % LENGTHS));
    uint64_t *items = items_new(count, 1);
    struct rng rng = rng_stream((uint64_t)(run * harness.size + harness.rank));
    harness_sleep(1e-3 * (double)rng_between(&rng, 0, 30));
    if (harness.rank == 0) {
        const int messages = MESSAGES * (harness.size - 1);
        for (int i = 0; i < messages; i++)
            EXPECT_OK(MPIX_Recv_accumulate(items, count, ITEM, MPI_SUM, MPI_ANY_SOURCE, 0, comm,
                                           MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, count, 1 + (uint64_t)messages);
    } else {
        for (int i = 0; i < MESSAGES; i++)
            EXPECT_OK(MPIX_Send_accumulate(items, count, ITEM, 0, 0, comm));
    }
    if (run % 2)
        MPI_Comm_free(&comm);
    free(items);
}

static MPI_Win window_attach(uint64_t *items)
{
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(items, ITEM_BYTES, ITEM_BYTES, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    EXPECT_OK(Accrue_Win_attach(window, MPI_COMM_WORLD));
    return window;
}

static struct {
    uint64_t *shared;
    MPI_Win window;
    Accrue_Halo halo;
} left;

static int release_what_was_left(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    uint64_t item = 1;
    EXPECT_ERROR(Accrue_Halo_accumulate(MPI_IN_PLACE, &item, ITEM, MPI_SUM, left.halo),
                 MPI_ERR_OTHER, "MPI_Finalize");
    EXPECT_OK(Accrue_Halo_free(&left.halo));
    EXPECT_OK(Accrue_Win_detach(left.window));
    MPI_Win_free(&left.window);
    EXPECT_OK(Accrue_Free_shared(left.shared));
    return MPI_SUCCESS;
}

/* The ranks first use the library's parts in different orders, and then leave them all to
   MPI_Finalize with an update under way. The program's own callback runs after the library's. */
static void leave_everything(int64_t with_callback)
{
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release_what_was_left, &key, NULL);
    if (with_callback)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    if (harness.rank == 0) {
        EXPECT_OK(Accrue_Alloc_shared(ITEM_BYTES, MPI_COMM_SELF, &left.shared));
        EXPECT_OK(Accrue_Free_shared(left.shared));
    }
    uint64_t item = 1;
    MPI_Win first = window_attach(&item);
    EXPECT_OK(Accrue_Win_detach(first));
    MPI_Win_free(&first);

    const int64_t id = 0;
    EXPECT_OK(Accrue_Halo_create_shared(1, &id, MPI_INFO_NULL, MPI_COMM_WORLD, &left.halo));
    EXPECT_OK(Accrue_Alloc_shared(ITEM_BYTES, MPI_COMM_WORLD, &left.shared));
    left.window = window_attach(left.shared);
    EXPECT_OK(Accrue_Accumulate(&item, 1, ITEM, next_rank(), 0, 1, ITEM, MPI_SUM, left.window));
}

/* Only ever in a small /dev/shm of the script's own. The space comes back when the process ends. */
static void fill_shared_memory(int64_t spared)
{
    struct statvfs shm = {0};
    if (!EXPECT(statvfs("/dev/shm", &shm) == 0 && shm.f_blocks * shm.f_frsize <= 64 * MIB))
        return;
    const int filler = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    EXPECT(filler >= 0 &&
           posix_fallocate(filler, 0, (off_t)(shm.f_bavail * shm.f_frsize) - spared) == 0);
}

/* True on success. Otherwise every rank must have the same refusal. */
static bool succeeds_or_lacks_memory(int code)
{
    int failures = code != MPI_SUCCESS;
    if (failures)
        EXPECT_ERROR(code, MPI_ERR_NO_MEM, "shared memory");
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(failures == 0 || failures == harness.size);
    return failures == 0;
}

static void run_short_of_shared_memory(int64_t kibibytes)
{
    /* The host MPI touches its own segments first. */
    for (int i = 0; i < 100; i++)
        ring_exchange(MPI_COMM_WORLD, length_at(i % LENGTHS));
    if (harness.rank == 0)
        fill_shared_memory(kibibytes * KIB);
    harness_barrier();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm comm = MPI_COMM_NULL;
    if (succeeds_or_lacks_memory(Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &comm)))
        ring_exchange(comm, long_length());
    uint64_t *items = NULL;
    if (succeeds_or_lacks_memory(Accrue_Alloc_shared(MIB, MPI_COMM_WORLD, &items))) {
        items_fill(items, MIB / ITEM_BYTES, 1);
        EXPECT_OK(Accrue_Free_shared(items));
    }
}

static const struct {
    const char *name;
    void (*run)(int64_t argument);
} scenarios[] = {{"fatal", fail_fatally},       {"traffic", make_known_traffic},
                 {"kill", kill_one_rank},       {"leave", send_and_leave},
                 {"abandon", leave_everything}, {"short", run_short_of_shared_memory}};

/* scenario NAME NUMBER [WORD...], with the words of a harness job. */
int main(int argc, char **argv)
{
    int chosen = 0;
    while (argc > 2 && chosen < LENGTH_OF(scenarios) &&
           strcmp(argv[1], scenarios[chosen].name) != 0)
        chosen++;
    if (argc <= 2 || chosen == LENGTH_OF(scenarios))
        return EXIT_FAILURE;
    harness_start(argc - 3, argv + 3);
    scenarios[chosen].run(strtoll(argv[2], NULL, 10));
    MPI_Finalize();
    return harness_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
