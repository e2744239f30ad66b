/* Random graphs, ghosts, ids and grids against the serial model. The model folds in the documented
 * order and every byte is compared, so passing also means the same bits on every run, on every
 * transport and in every copy of a point. TEST_CASES sets the number of halos of each kind. */
#include "halo/trial.h"

#include <inttypes.h>
#include <stdlib.h>

enum { IN_FLIGHT = 3 };

static int case_scale(struct rng *rng)
{
    const int most = harness.tiny || harness.chaos ? 2000 : 60000 / harness.size;
    return (int)rng_between(rng, 1, rng_one_in(rng, 10) ? most : rng_one_in(rng, 2) ? 400 : 20);
}

static void halo_query(const struct problem *problem, Accrue_Halo halo)
{
    const int count = problem->shares[harness.rank].nentries;
    int *expected = model_boundary(problem);
    int *boundary = harness_alloc(((size_t)count + 1) * sizeof *boundary);
    MPI_Count sent = -1, received = -1;
    for (int i = 0; i < count; i++)
        boundary[i] = -1;
    EXPECT_OK(Accrue_Halo_get_boundary(halo, count, boundary));
    EXPECT_BYTES(boundary, expected, ((size_t)count + 1) * sizeof *boundary);
    EXPECT_OK(Accrue_Halo_get_extent(halo, &sent, &received));
    EXPECT_EQ(sent, model_extent(problem, SENDS));
    EXPECT_EQ(received, model_extent(problem, RECEIVES));
    free(boundary);
    free(expected);
}

/* Each rank decides for itself whether to block, and in what order to complete. */
static void halo_try(const struct problem *problem, Accrue_Halo halo, struct rng *common,
                     struct rng *own)
{
    struct trial trials[IN_FLIGHT];
    if (rng_one_in(own, 2))
        halo_query(problem, halo);
    for (int i = 0; i < IN_FLIGHT; i++)
        trials[i] = trial_random(problem, common);
    for (int i = 0; i < IN_FLIGHT; i++)
        trial_start(&trials[i], halo, rng_one_in(own, 2));
    const int first = (int)rng_between(own, 0, IN_FLIGHT - 1);
    for (int i = 0; i < IN_FLIGHT; i++) {
        struct trial *trial = &trials[(first + i) % IN_FLIGHT];
        for (int done = rng_one_in(own, 2); !done;)
            if (!EXPECT_OK(Accrue_Test(&trial->request, &done, MPI_STATUS_IGNORE)))
                break;
        trial_finish(trial);
    }
}

static void cases_run(enum constructor constructor)
{
    const int64_t usual = (harness.large ? 1200 : 60) / (harness.size > 2 ? harness.size / 2 : 1);
    const int64_t cases = harness_option("TEST_CASES", usual);
    struct rng own = rng_stream(UINT64_MAX - (uint64_t)harness.rank);
    for (int64_t number = 0; number < cases; number++) {
        harness_note("case %" PRId64, number);
        struct rng common = rng_stream((uint64_t)number * CONSTRUCTORS + constructor);
        struct problem *problem = problem_random(&common, constructor, case_scale(&common));
        Accrue_Halo halo = problem_create_halo(problem);
        for (int round = 0; round < (number % 4 ? 1 : 4); round++)
            halo_try(problem, halo, &common, &own);
        for (int again = 0; again < 2 && constructor == BY_LISTS && number % 2; again++) {
            problem_relist(problem, &common);
            problem_set_lists(problem, halo, &own);
            halo_try(problem, halo, &common, &own);
        }
        EXPECT_OK(Accrue_Halo_free(&halo));
        problem_free(problem);
    }
    EXPECT_EQ(harness_stat("buffered_bytes"), 0);
}

static void random_graphs_match_the_model(void)
{
    cases_run(BY_LISTS);
}

static void random_ghosts_match_the_model(void)
{
    cases_run(BY_GHOSTS);
}

static void random_owned_ids_match_the_model(void)
{
    cases_run(BY_OWNED_IDS);
}

static void random_owned_grids_match_the_model(void)
{
    cases_run(BY_OWNED_GRID);
}

static void random_ids_match_the_model(void)
{
    cases_run(BY_IDS);
}

static void random_grids_match_the_model(void)
{
    cases_run(BY_GRID);
}

static void many_more_of_each_match_the_model(void)
{
    for (int constructor = BY_LISTS; constructor <= BY_GRID; constructor++)
        cases_run((enum constructor)constructor);
}

HARNESS_MAIN(
    "1 shm, 2 shm, 2 tcp, 3 mpi tiny, 2 shm tiny ACCRUE_KERNELS=mpi, 3 shm chaos, 4 nodes tiny, "
    "5 tcp chaos, 6 nodes, 7 shm tiny, 8 four-nodes chaos, "
    "2 shm large, 3 nodes chaos large, 8 shm tiny large, 32 four-nodes large TEST_CASES=8",
    TEST(random_graphs_match_the_model), TEST(random_ghosts_match_the_model),
    TEST(random_owned_ids_match_the_model), TEST(random_owned_grids_match_the_model),
    TEST(random_ids_match_the_model), TEST(random_grids_match_the_model),
    LARGE_TEST(many_more_of_each_match_the_model))
