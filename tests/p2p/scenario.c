/* Small jobs that the scripts judge from outside, by their output and how they end. */
#include "support.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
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

static int meet(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_WORLD);
}

static int window_free_late(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)state;
    MPI_Win_free(&left.window);
    EXPECT(*(uint64_t *)value == 2);
    return MPI_SUCCESS;
}

static void at_finalize(MPI_Comm_delete_attr_function *callback, void *value)
{
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, value);
    MPI_Comm_free_keyval(&key);
}

/* Another library cleans up collectively: after Accrue on rank 1, and before it on the others. */
static void finish_beside_another_library(int64_t with_window)
{
    static uint64_t item = 1;
    if (with_window)
        at_finalize(window_free_late, &item);
    if (harness.rank == 1)
        at_finalize(meet, NULL);
    ring_exchange(MPI_COMM_WORLD, 1);
    if (harness.rank != 1)
        at_finalize(meet, NULL);
    uint64_t *shared = NULL;
    EXPECT_OK(Accrue_Alloc_shared(ITEM_BYTES, MPI_COMM_WORLD, &shared));
    ring_exchange(harness_comm_dup(MPI_COMM_WORLD), long_length());
    if (with_window) {
        left.window = window_attach(&item);
        EXPECT_OK(Accrue_Accumulate(&(uint64_t){1}, 1, ITEM, next_rank(), 0, 1, ITEM, MPI_SUM,
                                    left.window));
    }
}

/* Rank 0 finishes long before the others, who keep the host MPI moving while they wait. */
static void finish_apart(int64_t rounds)
{
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    uint64_t item = 0;
    for (int i = 0; i < rounds && harness.rank > 0; i++) {
        harness_sleep(i % 2 == harness.rank % 2 ? 0.005 : 0);
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, 3 - harness.rank, 0, &item, 1,
                                           ITEM, MPI_SUM, 3 - harness.rank, 0, comm,
                                           MPI_STATUS_IGNORE));
    }
    MPI_Comm_free(&comm);
}

/* As C++ destructors would. */
static void use_and_free_after_the_end(void)
{
    EXPECT_ITEMS(left.shared, 1000, 3);
    EXPECT_OK(Accrue_Free_shared(left.shared));
    EXPECT_OK(Accrue_Halo_free(&left.halo));
    EXPECT_EQ(Accrue_Free_shared(left.shared), MPI_ERR_ARG);
    if (harness_failed())
        _exit(EXIT_FAILURE);
}

static void keep_past_the_end(int64_t unused)
{
    (void)unused;
    EXPECT_OK(Accrue_Alloc_shared(1000 * ITEM_BYTES, MPI_COMM_WORLD, &left.shared));
    EXPECT_OK(Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, MPI_COMM_WORLD, &left.halo));
    items_fill(left.shared, 1000, 3);
    atexit(use_and_free_after_the_end);
}

static void on_fault(int number)
{
    static const char text[] = "the handler ran\n";
    _exit(write(STDOUT_FILENO, text, sizeof text - 1) > 0 ? EXIT_SUCCESS : number);
}

/* The helper thread is the first to touch a receive buffer that cannot be written. */
static void fault_on_the_helper(int64_t unused)
{
    (void)unused;
    MPI_Comm comm = harness_comm_dup(MPI_COMM_WORLD);
    uint64_t *page = mmap(NULL, ITEM_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Accrue_Request request;
    signal(SIGSEGV, on_fault);
    if (harness.rank == 0)
        EXPECT_OK(MPIX_Irecv_accumulate(page, 1, ITEM, MPI_SUM, 1, 0, comm, &request));
    harness_barrier();
    if (harness.rank == 1)
        EXPECT_OK(MPIX_Send_accumulate(page, 1, ITEM, 0, 0, comm));
    harness_sleep(5);
    abort();
}

static bool has_exited(int process)
{
    char name[64], line[512] = "";
    snprintf(name, sizeof name, "/proc/%d/stat", process);
    FILE *file = fopen(name, "r");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    return !strrchr(line, ')') || strrchr(line, ')')[2] == 'Z';
}

static char **arguments;

/* One worker after another sends its process id, disconnects and must then be able to exit. */
static void spawn_workers(int64_t workers)
{
    MPI_Comm other = MPI_COMM_NULL;
    MPI_Comm_get_parent(&other);
    const bool is_worker = other != MPI_COMM_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int64_t first_footprint = 0;
    for (int i = 0; i < (is_worker ? 1 : workers); i++) {
        if (!is_worker &&
            MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                           MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
            puts("cannot spawn");
            return;
        }
        MPI_Comm comm = harness_comm_dup(other);
        int process = is_worker ? getpid() : 0;
        EXPECT_OK(is_worker ? MPIX_Send_accumulate(&process, 1, MPI_INT, 0, 0, comm)
                            : MPIX_Recv_accumulate(&process, 1, MPI_INT, MPI_SUM, 0, 0, comm,
                                                   MPI_STATUS_IGNORE));
        MPI_Comm_disconnect(&comm);
        MPI_Comm_disconnect(&other);
        while (!is_worker && !has_exited(process)) {
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
            harness_sleep(0.01);
        }
        harness_sleep(0.05);
        if (i == 0)
            first_footprint = harness_stat("shared_memory_bytes");
        EXPECT_EQ(harness_stat("shared_memory_bytes"), first_footprint);
    }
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
static bool succeeds_everywhere(int code)
{
    int extremes[] = {code, -code};
    MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    EXPECT_EQ(extremes[0], -extremes[1]);
    return extremes[0] == MPI_SUCCESS;
}

static bool succeeds_or_lacks_memory(int code)
{
    if (code != MPI_SUCCESS)
        EXPECT_ERROR(code, MPI_ERR_NO_MEM, "shared memory");
    return succeeds_everywhere(code);
}

/* Prints whether the engine started, and why not. */
static MPI_Comm start_the_engine(void)
{
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    const bool started = succeeds_everywhere(Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &comm));
    printf("%s%s\n", started ? "started" : "refused: ", started ? "" : Accrue_Last_error());
    return comm;
}

/* Rank 1 has only so much of a resource left. The host MPI has made its connections by then. */
static void start_short_of(int resource, rlim_t limit)
{
    struct rlimit before;
    ring_exchange(MPI_COMM_WORLD, long_length());
    getrlimit(resource, &before);
    if (harness.rank == 1)
        EXPECT(setrlimit(resource, &(struct rlimit){limit, before.rlim_max}) == 0);
    MPI_Comm comm = start_the_engine();
    static uint64_t items[10000];
    if (comm != MPI_COMM_NULL) {
        items_fill(items, LENGTH_OF(items), 1);
        EXPECT_OK(MPIX_Sendrecv_accumulate(MPI_IN_PLACE, 0, ITEM, next_rank(), 0, items,
                                           LENGTH_OF(items), ITEM, MPI_SUM, previous_rank(), 0,
                                           comm, MPI_STATUS_IGNORE));
        EXPECT_ITEMS(items, LENGTH_OF(items), 2);
    }
    setrlimit(resource, &before);
}

static void run_short_of_descriptors(int64_t spared)
{
    int limit = 0;
    for (; spared > 0; limit++)
        spared -= fcntl(limit, F_GETFD) < 0;
    start_short_of(RLIMIT_NOFILE, (rlim_t)limit);
}

/* A stack that cannot grow is a fault in whichever function needs it, MPI's too. */
__attribute__((noinline)) static void stack_grow(void)
{
    volatile char room[MIB];
    for (size_t i = sizeof room; i > 0; i -= KIB)
        room[i - 1] = 0;
}

static void run_short_of_address_space(int64_t mebibytes)
{
    stack_grow();
    ring_exchange(MPI_COMM_WORLD, long_length());
    start_short_of(RLIMIT_AS, (rlim_t)(harness_address_space() + mebibytes * MIB));
}

/* Rank 1 gets a /dev/shm of its own, once the host MPI has mapped what it needs. */
static void run_with_separate_shared_memory(int64_t unused)
{
    (void)unused;
    ring_exchange(MPI_COMM_WORLD, long_length());
    const bool alone = harness.rank == 1;
    if (alone)
        EXPECT(unshare(CLONE_NEWNS) == 0 &&
               mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
               mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL) == 0);
    start_the_engine();
    if (alone)
        umount("/dev/shm");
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
} scenarios[] = {{"fatal", fail_fatally},
                 {"traffic", make_known_traffic},
                 {"kill", kill_one_rank},
                 {"leave", send_and_leave},
                 {"abandon", leave_everything},
                 {"beside", finish_beside_another_library},
                 {"apart", finish_apart},
                 {"keep", keep_past_the_end},
                 {"fault", fault_on_the_helper},
                 {"spawn", spawn_workers},
                 {"short", run_short_of_shared_memory},
                 {"descriptors", run_short_of_descriptors},
                 {"space", run_short_of_address_space},
                 {"separate", run_with_separate_shared_memory}};

/* scenario NAME NUMBER [WORD...], with the words of a harness job. */
int main(int argc, char **argv)
{
    int chosen = 0;
    while (argc > 2 && chosen < LENGTH_OF(scenarios) &&
           strcmp(argv[1], scenarios[chosen].name) != 0)
        chosen++;
    if (argc <= 2 || chosen == LENGTH_OF(scenarios))
        return EXIT_FAILURE;
    arguments = argv;
    harness_start(argc - 3, argv + 3);
    scenarios[chosen].run(strtoll(argv[2], NULL, 10));
    MPI_Finalize();
    return harness_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
