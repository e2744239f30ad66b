/* When a non-blocking exchange reads and changes the arrays, and several in flight together. */
#include "halo/ring.h"
#include "halo/trial.h"

#include <pthread.h>
#include <string.h>

/* Past the eager limit, so that the data cannot all leave in the starting call. */
static int long_count(void)
{
    return harness.tiny || harness.chaos ? 3000 : 100000;
}

static void it_reads_at_the_start_and_writes_at_the_end(void)
{
    struct ring ring = ring_create(long_count(), harness_comm());
    struct ring other = ring_create(1, harness_comm());
    Accrue_Request request;
    harness_sleep(0.01 * (harness.rank % 2));
    EXPECT_OK(ring_start(&ring, &request));
    memset(ring.values + ring.count, 0, (size_t)ring.count * sizeof(double));
    harness_barrier();
    harness_sleep(0.02);
    EXPECT_OK(ring_sum(&other));
    ring_expect(&ring, 0, 0);
    for (int i = 0; i < ring.count; i++)
        ring.values[i] += 0.5;
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT(request == ACCRUE_REQUEST_NULL);
    ring_expect(&ring, 1, 0.5);
    ring_free(&ring);
    ring_free(&other);
}

static void a_test_that_fails_changes_nothing(void)
{
    struct ring rings[] = {ring_create(long_count(), harness_comm()),
                           ring_create(3, harness_comm())};
    Accrue_Request requests[2];
    int done = 0;
    EXPECT_OK(ring_start(&rings[0], &requests[0]));
    harness_sleep(0.02 * (harness.rank % 2));
    EXPECT_OK(ring_start(&rings[1], &requests[1]));
    while (!done && EXPECT_OK(Accrue_Testall(2, requests, &done, MPI_STATUSES_IGNORE))) {
        ring_expect(&rings[0], done, 0);
        ring_expect(&rings[1], done, 0);
    }
    ring_free(&rings[0]);
    ring_free(&rings[1]);
}

static void waitany_changes_only_what_it_completes(void)
{
    struct ring rings[] = {ring_create(long_count(), harness_comm()),
                           ring_create(3, harness_comm())};
    Accrue_Request requests[2];
    for (int i = 0; i < 2; i++)
        EXPECT_OK(ring_start(&rings[i], &requests[i]));
    for (int round = 0; round < 2; round++) {
        int index;
        EXPECT_OK(Accrue_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
        for (int i = 0; i < 2; i++)
            ring_expect(&rings[i], requests[i] == ACCRUE_REQUEST_NULL, 0);
    }
    ring_free(&rings[0]);
    ring_free(&rings[1]);
}

/* The one that starts last is first in the array, so what it adds is then replaced. */
static void waitall_applies_in_array_order(void)
{
    struct ring ring = ring_create(long_count(), harness_comm());
    Accrue_Request requests[3];
    EXPECT_OK(ring_start(&ring, &requests[2]));
    EXPECT_OK(Accrue_Halo_iaccumulate(MPI_IN_PLACE, ring.values, MPI_DOUBLE, MPI_REPLACE, ring.halo,
                                      &requests[1]));
    EXPECT_OK(ring_start(&ring, &requests[0]));
    EXPECT_OK(Accrue_Waitall(3, requests, MPI_STATUSES_IGNORE));
    ring_expect(&ring, 2, -1);
    ring_free(&ring);
}

static void a_rank_in_a_barrier_does_not_hold_up_its_neighbours(void)
{
    struct ring ring = ring_create(long_count(), harness_comm());
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    if (harness.rank % 2 == 0) {
        EXPECT_OK(ring_start(&ring, &request));
    } else {
        harness_sleep(0.01);
        EXPECT_OK(ring_sum(&ring));
    }
    EXPECT_OK(MPI_Barrier(MPI_COMM_WORLD));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    ring_expect(&ring, 1, 0);
    ring_free(&ring);
}

enum { HALOS = 4 };

struct job {
    struct problem *problem;
    Accrue_Halo halo;
    struct rng rng;
    struct trial trial;
};

static void jobs_create(struct job jobs[HALOS])
{
    for (int i = 0; i < HALOS; i++) {
        jobs[i].rng = rng_stream((uint64_t)i);
        jobs[i].problem = problem_random(&jobs[i].rng, (enum constructor)i, long_count() / 20);
        jobs[i].halo = problem_create_halo(jobs[i].problem);
    }
}

static void jobs_free(struct job jobs[HALOS])
{
    for (int i = 0; i < HALOS; i++) {
        EXPECT_OK(Accrue_Halo_free(&jobs[i].halo));
        problem_free(jobs[i].problem);
    }
}

static void halos_start_and_complete_in_any_order(void)
{
    struct job jobs[HALOS];
    jobs_create(jobs);
    for (int round = 0; round < HALOS; round++) {
        for (int i = 0; i < HALOS; i++) {
            struct job *job = &jobs[(i + harness.rank + round) % HALOS];
            job->trial = trial_random(job->problem, &job->rng);
            trial_start(&job->trial, job->halo, false);
        }
        for (int i = 0; i < HALOS; i++)
            trial_finish(&jobs[(3 * i + harness.rank * (round + 1)) % HALOS].trial);
    }
    jobs_free(jobs);
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    for (int round = 0; round < 12; round++) {
        job->trial = trial_random(job->problem, &job->rng);
        trial_start(&job->trial, job->halo, round % 3 > 0);
        trial_finish(&job->trial);
    }
    return NULL;
}

/* At a lower thread level the same work runs on this thread. */
static void each_thread_may_run_a_halo(void)
{
    struct job jobs[HALOS];
    pthread_t threads[HALOS];
    const bool threaded = harness.thread_level == MPI_THREAD_MULTIPLE;
    jobs_create(jobs);
    for (int i = 0; i < HALOS; i++)
        if (threaded)
            EXPECT_EQ(pthread_create(&threads[i], NULL, job_run, &jobs[i]), 0);
        else
            job_run(&jobs[i]);
    for (int i = 0; i < HALOS && threaded; i++)
        EXPECT_EQ(pthread_join(threads[i], NULL), 0);
    jobs_free(jobs);
}

HARNESS_MAIN("1 shm, 2 shm multiple, 2 tcp, 2 mpi, 3 shm tiny, 4 nodes chaos multiple",
             TEST(it_reads_at_the_start_and_writes_at_the_end),
             TEST(a_test_that_fails_changes_nothing), TEST(waitany_changes_only_what_it_completes),
             TEST(waitall_applies_in_array_order),
             TEST(a_rank_in_a_barrier_does_not_hold_up_its_neighbours),
             TEST(halos_start_and_complete_in_any_order), TEST(each_thread_may_run_a_halo))
