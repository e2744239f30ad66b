/* The test harness: CUnit under mpiexec, with the failures of all ranks combined.
 *
 * A test program ends with its jobs and its tests:
 *
 *     HARNESS_MAIN("1 shm, 2 streamed, 3 tcp tiny, 4 nodes chaos, 2 shm large",
 *                  TEST(sums_are_exact), LARGE_TEST(a_gibibyte_streams))
 *
 * Each job is one mpiexec: a number of ranks, then any of these words.
 *
 *     host        harness_comm() is an ordinary communicator (also when no route is named)
 *     streamed    the same, and messages of any length stream where the MPI allows it
 *     staged      the same, with streaming off
 *     shm         harness_comm() is an engine communicator, and all ranks share a node
 *     tcp         the same, over UCX active messages on loopback TCP
 *     nodes       the same, on two emulated nodes (even and odd ranks) joined by TCP
 *     four-nodes  the same, on four
 *     mpi, mpi-nodes
 *                 tcp and nodes, with the host MPI in UCX's place; TEST_NETWORK=mpi, or a build
 *                 without UCX, makes them all so
 *     windows     the thread level is multiple if the host MPI carries the engine's packets
 *     no-reads    the kernel refuses to read or write another process
 *     tiny        buffers, chunks and thresholds far below the defaults
 *     chaos       packets are delayed and split, and over UCX reordered
 *     funneled, serialized, multiple
 *                 the thread level; otherwise MPI_THREAD_SINGLE
 *     NAME=value  an environment variable, such as ACCRUE_KERNELS=mpi; UCX_TLS=tcp,self puts the
 *                 host MPI on TCP too
 *     large       belongs to `make check-large`, and runs the LARGE_TESTs in place of the TESTs
 *     only=NAME   runs just that test; a LONE_TEST runs in no other way
 *
 * The folder's local.mk lists the program in check_PROGRAMS and TESTS, and in large_tests if it
 * has large jobs, and links it with $(test_libs). From a build directory:
 *
 *     make check TESTS=tests/p2p/semantics                   its jobs
 *     $srcdir/tests/harness/run tests/p2p/semantics          the same, with the output in view
 *     $srcdir/tests/harness/launch 2 tests/p2p/semantics tcp only=wildcards_match
 *
 * The last two take the launcher from MPIEXEC. TEST_SEED changes the seed, and TEST_TIMEOUT the
 * seconds after which a test fails. MPI_COMM_WORLD keeps its fatal error handler. */
#ifndef ACCRUE_TESTS_HARNESS_H
#define ACCRUE_TESTS_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* The job. */

enum route { ROUTE_HOST, ROUTE_STREAMED, ROUTE_STAGED, ROUTE_SHM, ROUTE_TCP, ROUTE_NODES };

struct harness {
    int rank, size; /* in MPI_COMM_WORLD */
    enum route route;
    int nodes; /* rank r is on node r % nodes */
    int thread_level;
    bool engine, tiny, chaos, large;
    bool carried;   /* the host MPI carries the engine's packets, in UCX's place */
    bool sanitized; /* built with a sanitizer, so figures for memory and CPU mean nothing */
    uint64_t seed;
};

extern struct harness harness;

struct test {
    const char *name;
    void (*run)(void);
    enum { IN_USUAL_JOBS, IN_LARGE_JOBS, ONLY_BY_NAME } when;
};

#define TEST(function)                                                                             \
    {                                                                                              \
#function, function, IN_USUAL_JOBS                                                         \
    }
#define LARGE_TEST(function)                                                                       \
    {                                                                                              \
#function, function, IN_LARGE_JOBS                                                         \
    }
#define LONE_TEST(function)                                                                        \
    {                                                                                              \
#function, function, ONLY_BY_NAME                                                          \
    }

#define HARNESS_MAIN(jobs, ...)                                                                    \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct test tests[] = {__VA_ARGS__};                                          \
        return harness_main(argc, argv, (jobs), tests, LENGTH_OF(tests));                          \
    }

int harness_main(int argc, char **argv, const char *jobs, const struct test *tests, int count);

/* For a program with a main of its own: applies the words of a job and starts MPI. */
void harness_start(int count, char *const words[]);

/* Checks. They may be used on any thread, and give whether they held. A failure is printed at once
   with its file, line and rank, and the test goes on. */

#define FAIL(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) harness_expect((condition), #condition, __FILE__, __LINE__)
#define EXPECT_EQ(actual, expected)                                                                \
    harness_expect_equal((actual), (expected), #actual, __FILE__, __LINE__)
#define EXPECT_BETWEEN(actual, least, most)                                                        \
    harness_expect_range((actual), (least), (most), #actual, __FILE__, __LINE__)
#define EXPECT_BYTES(actual, expected, bytes)                                                      \
    harness_expect_bytes((actual), (expected), (bytes), #actual, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT_ERROR(call, MPI_SUCCESS, "")

/* The call gives an error of this class, and Accrue_Last_error contains `text`. */
#define EXPECT_ERROR(call, class, text)                                                            \
    harness_expect_error((call), (class), (text), #call, __FILE__, __LINE__)

bool harness_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool harness_expect(bool held, const char *what, const char *file, int line);
bool harness_expect_equal(int64_t actual, int64_t expected, const char *what, const char *file,
                          int line);
bool harness_expect_range(int64_t actual, int64_t least, int64_t most, const char *what,
                          const char *file, int line);
bool harness_expect_bytes(const void *actual, const void *expected, size_t bytes, const char *what,
                          const char *file, int line);
bool harness_expect_error(int code, int class, const char *text, const char *what, const char *file,
                          int line);

/* Says what is being tried. Failures and time-outs show it until the test ends. */
void harness_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether this test has failed on this rank. */
bool harness_failed(void);

/* Gives a long test that is getting on its whole time limit again. */
void harness_restart_clock(void);

/* Counts this test as skipped, if rank 0 says so. The caller returns. */
void harness_skip(const char *reason);

/* The library. */

/* A copy of MPI_COMM_WORLD on the job's route that returns errors. The first call is collective. */
MPI_Comm harness_comm(void);

/* Collective: the like of any communicator, for the caller to free. */
MPI_Comm harness_comm_dup(MPI_Comm comm);

int64_t harness_stat(const char *name);

/* The counter of bytes that arrive from a rank of MPI_COMM_WORLD: "self_bytes", "shm_bytes",
   "ucx_bytes" or "mpi_bytes". */
const char *harness_transport_stat(int rank);

/* Only a rank that is inside Accrue can take a packet from another node. */
static inline bool harness_is_unattended(void)
{
    return harness.carried && harness.thread_level != MPI_THREAD_MULTIPLE;
}

/* The process. */

/* Over MPI_COMM_WORLD. Like every host call under the harness, it gives way to other ranks. */
void harness_barrier(void);

void harness_sleep(double seconds);

/* Zeroed memory, for free(). Ends the job if there is none. */
void *harness_alloc(size_t bytes) __attribute__((malloc, returns_nonnull));

/* A whole number from the environment. */
int64_t harness_option(const char *name, int64_t otherwise);

int64_t harness_resident_bytes(void);
int64_t harness_address_space(void);

/* By how many bytes resident memory has at most exceeded what it was at the mark. */
void harness_peak_mark(void);
int64_t harness_peak_growth(void);

/* Random numbers. */

struct rng {
    uint64_t state;
};

/* A function of the seed and `stream` alone, so any rank can replay another's numbers. */
struct rng rng_stream(uint64_t stream);
uint64_t rng_next(struct rng *rng);
int64_t rng_between(struct rng *rng, int64_t least, int64_t most); /* both included */
bool rng_one_in(struct rng *rng, int64_t chances);
void rng_fill(struct rng *rng, void *memory, size_t bytes);

#endif
