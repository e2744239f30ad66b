/* Runs one job's tests under CUnit on every rank, and has rank 0 report for all. */
#include "internal.h"

#include <CUnit/Basic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct test *all_tests;
static const char *only, *skip_reason;
static bool host_uses_tcp;
static int passed, failed, skipped;

void harness_skip(const char *reason)
{
    skip_reason = reason;
}

/* Gives CUnit one assertion for each rank. */
static bool combine_verdicts(void)
{
    struct verdict *verdicts = harness_alloc((size_t)harness.size * sizeof *verdicts);
    MPI_Allgather(verdict_end(), sizeof *verdicts, MPI_BYTE, verdicts, sizeof *verdicts, MPI_BYTE,
                  MPI_COMM_WORLD);
    bool all_held = true;
    for (int rank = 0; rank < harness.size; rank++) {
        const struct verdict *verdict = &verdicts[rank];
        char text[sizeof verdict->text + 32];
        snprintf(text, sizeof text, "rank %d: %s", rank, verdict->text);
        if (!CU_assertImplementation(verdict->failures == 0, (unsigned)verdict->line, text,
                                     verdict->file, "", CU_FALSE))
            all_held = false;
    }
    free(verdicts);
    return all_held;
}

static void run_current_test(void)
{
    const struct test *test = all_tests;
    while (strcmp(test->name, CU_get_current_test()->pName) != 0)
        test++;

    skip_reason = NULL;
    verdict_begin(test->name);
    const unsigned earlier_failures = CU_get_number_of_failures();
    test->run();
    if (CU_get_number_of_failures() > earlier_failures)
        FAIL("a CUnit assertion failed");

    if (!combine_verdicts()) {
        failed++;
    } else if (skip_reason) {
        skipped++;
        if (harness.rank == 0)
            printf("(skipped: %s) ", skip_reason);
    } else {
        passed++;
    }
}

static void run_suite(const char *program, int count)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    CU_set_error_action(CUEA_ABORT);
    CU_pSuite suite = CU_add_suite(program, NULL, NULL);
    for (const struct test *test = all_tests; test < all_tests + count; test++) {
        const bool chosen = only ? strcmp(test->name, only) == 0
                                 : test->when == (harness.large ? IN_LARGE_JOBS : IN_USUAL_JOBS);
        if (chosen && !CU_get_test_by_name(test->name, suite))
            CU_add_test(suite, test->name, run_current_test);
    }
    if (harness.rank == 0) {
        CU_basic_set_mode(CU_BRM_VERBOSE);
        CU_basic_run_suite(suite);
    } else {
        CU_run_suite(suite);
    }
    CU_cleanup_registry();
}

static void read_job(int count, char *const words[])
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    harness.sanitized = true;
#endif
    harness.seed = (uint64_t)harness_option("TEST_SEED", 1);
    for (int i = 0; i < count; i++) {
        if (strncmp(words[i], "only=", strlen("only=")) == 0) {
            only = words[i] + strlen("only=");
        } else if (!job_apply(words[i])) {
            FAIL("a job has no word \"%s\"", words[i]);
            exit(EXIT_FAILURE);
        }
    }
    job_choose_network();
}

void harness_start(int count, char *const words[])
{
    read_job(count, words);
    verdict_begin("MPI_Init");
    int provided = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, harness.thread_level, &provided);
    if (!EXPECT(provided >= harness.thread_level))
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    MPI_Comm_rank(MPI_COMM_WORLD, &harness.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &harness.size);
    harness_barrier();
    host_uses_tcp = getenv("UCX_TLS") != NULL;
    host_started(host_uses_tcp && !harness_option("TEST_REAL_FINALIZE", 0));
    job_confine_engine();
    verdict_begin("the job");
}

static void finish_mpi(void)
{
    verdict_begin("MPI_Finalize");
    harness_barrier();
    /* Over TCP, MPICH 4.0 can hang in MPI_Finalize if a rank still has traffic under way
       (pmodels/mpich pull request 6596). */
    if (host_uses_tcp)
        harness_sleep(0.1);
    MPI_Finalize();
}

int harness_main(int argc, char **argv, const char *jobs, const struct test *tests, int count)
{
    if (argc == 2 && strcmp(argv[1], "--jobs") == 0)
        return puts(jobs) < 0;

    job_load_chaos(argv);
    all_tests = tests;
    harness_start(argc - 1, argv + 1);
    run_suite(argv[0], count);
    if (passed + failed + skipped == 0) {
        FAIL("no test ran");
        failed++;
    }
    if (harness.rank == 0)
        printf("tally: %d passed, %d failed, %d skipped\n", passed, failed, skipped);
    fflush(stdout);
    finish_mpi();
    return failed || harness_failed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
