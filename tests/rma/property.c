/* Random one-sided programs against a serial model. TEST_ROUNDS sets how many.
 *
 * A window has a lane for each origin, where any op goes and so the order shows, and a common lane
 * that all origins change with one op. Each rank replays every origin's random numbers to learn
 * what its window should hold, and compares every byte: an origin's lane as soon as that origin has
 * notified or flushed, and all of it after the fence. An origin also models its own lanes, to know
 * what it should fetch from them. */
#include "actions.h"
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 40000, LANE = 4 * MOST_ELEMENTS, ACTIONS = 40, RANKS_MAX = 8 };
enum ending { BY_FENCE, BY_NOTIFICATION, BY_FLUSH };
enum stream { STREAM_ROUND, STREAM_ENDING, STREAM_ACTIONS };

struct round {
    int number;
    struct element element;
    int most;     /* elements in one update */
    int64_t lane; /* elements */
    struct fixture fixture;
    char *model, *lanes; /* of this rank's window, and of its lane in each rank's */
    struct action issued[ACTIONS + RANKS_MAX];
};

static struct rng round_rng(const struct round *round, int origin, int target, int stream)
{
    return rng_stream((uint64_t)round->number << 32 | (uint64_t)origin << 24 |
                      (uint64_t)target << 16 | (uint64_t)stream);
}

static int rank_unit(int rank)
{
    return rank % 2 ? 1 : 4;
}

static struct action round_draw(const struct round *round, struct rng *rng, int origin,
                                bool may_fetch)
{
    const struct element *element = &round->element;
    const bool is_common = rng_one_in(rng, 4),
               fetches = may_fetch && !is_common && rng_one_in(rng, 3);
    struct action action =
        action_draw(element, rng, rng_one_in(rng, 8) ? 1 : round->most,
                    (is_common ? harness.size : origin) * round->lane, round->lane, !fetches);
    action.fetches = fetches;
    if (!is_common)
        action.op = fetches && rng_one_in(rng, 3)
                        ? MPI_NO_OP
                        : element->ops[rng_between(rng, 0, element->op_count - 1)];
    return action;
}

static int action_fetch(const struct action *action, int target, MPI_Aint disp, MPI_Win win)
{
    const int *counts = action->counts;
    const MPI_Datatype *types = action->types;
    if (counts[FROM] == 1 && types[FROM] == types[TO])
        return Accrue_Fetch_and_op(action->origin, action->result, types[TO], target, disp,
                                   action->op, win);
    if (action->op == MPI_NO_OP && action->data % 2)
        return Accrue_Get(action->result, counts[FROM], types[FROM], target, disp, counts[TO],
                          types[TO], win);
    return Accrue_Get_accumulate(action->origin, counts[FROM], types[FROM], action->result,
                                 counts[FROM], types[FROM], target, disp, counts[TO], types[TO],
                                 action->op, win);
}

static void action_issue(struct action *action, const struct round *round, int target,
                         bool notifies)
{
    const MPI_Win win = round->fixture.win;
    const MPI_Aint disp = action->start * round->element.extent / rank_unit(target);
    const int *counts = action->counts;
    const MPI_Datatype *types = action->types;
    action_open(action);
    if (action->start < harness.size * round->lane) {
        struct action in_lane = *action;
        in_lane.start += (target - harness.rank) * round->lane;
        action_model(&in_lane, round->lanes);
    }
    if (action->fetches) {
        EXPECT_OK(action_fetch(action, target, disp, win));
    } else if (action->indices) {
        EXPECT_OK(Accrue_Accumulate_indexed(action->origin, action->repeats[TO],
                                            action->derived[TO], target, disp, action->indices,
                                            action->op, win));
        if (notifies)
            counter_raise(target, harness.rank, win);
    } else if (notifies) {
        EXPECT_OK(Accrue_Accumulate_notify(action->origin, counts[0], types[0], target, disp,
                                           counts[1], types[1], action->op, harness.rank, win));
    } else {
        EXPECT_OK(Accrue_Accumulate(action->origin, counts[0], types[0], target, disp, counts[1],
                                    types[1], action->op, win));
    }
    action_free_types(action);
    memset(action->origin, 0, (size_t)(action->result - action->origin)); /* it is free by now */
}

static enum ending round_ending(const struct round *round, int origin, int target)
{
    struct rng rng = round_rng(round, origin, target, STREAM_ENDING);
    return (enum ending)rng_between(&rng, BY_FENCE, BY_FLUSH);
}

static void round_disturb(const struct round *round, struct rng *rng, int target)
{
    int flag = 0;
    if (rng_one_in(rng, 20))
        EXPECT_OK(Accrue_Win_flush(target, round->fixture.win));
    if (rng_one_in(rng, 60))
        EXPECT_OK(Accrue_Win_flush_all(round->fixture.win));
    if (rng_one_in(rng, 20))
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (rng_one_in(rng, 100))
        harness_sleep(1e-3);
}

/* An origin's last actions go to each target in turn, and may notify it. */
static void round_act(struct round *round, int origin, int step, bool issues)
{
    struct rng rng = round_rng(round, origin, 0, STREAM_ACTIONS + step);
    const bool is_last = step >= ACTIONS;
    const int target = is_last ? step - ACTIONS : (int)rng_between(&rng, 0, harness.size - 1);
    if (!issues && target != harness.rank)
        return;
    struct action action = round_draw(round, &rng, origin, !is_last);
    if (issues) {
        round_disturb(round, &rng, target);
        round->issued[step] = action;
        action_issue(&round->issued[step], round, target,
                     is_last && round_ending(round, origin, target) == BY_NOTIFICATION);
    } else {
        action_model(&action, round->model);
        action_free(&action);
    }
}

static void round_check_lane(const struct round *round, int lane)
{
    const int64_t bytes = round->lane * round->element.extent;
    EXPECT_BYTES(round->fixture.bytes + lane * bytes, round->model + lane * bytes, (size_t)bytes);
}

/* The news of a flush goes by the host MPI, so that only the flush can have completed the lane. */
static void round_check_endings(const struct round *round)
{
    MPI_Request *news = harness_alloc((size_t)harness.size * sizeof(MPI_Request));
    for (int target = 0; target < harness.size; target++) {
        news[target] = MPI_REQUEST_NULL;
        if (round_ending(round, harness.rank, target) == BY_FLUSH) {
            EXPECT_OK(Accrue_Win_flush(target, round->fixture.win));
            MPI_Isend(NULL, 0, MPI_BYTE, target, 0, MPI_COMM_WORLD, &news[target]);
        }
    }
    for (int origin = 0; origin < harness.size; origin++) {
        const enum ending ending = round_ending(round, origin, harness.rank);
        if (ending == BY_NOTIFICATION)
            EXPECT_OK(Accrue_Win_wait_notify(origin, 1, round->fixture.win));
        else if (ending == BY_FLUSH)
            MPI_Recv(NULL, 0, MPI_BYTE, origin, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        helper_meet();
        if (ending != BY_FENCE)
            round_check_lane(round, origin);
    }
    for (int target = 0; target < harness.size; target++)
        MPI_Wait(&news[target], MPI_STATUS_IGNORE);
    free(news);
}

static void round_prepare(struct round *round)
{
    struct rng rng = round_rng(round, 0, 0, STREAM_ROUND);
    round->element = element_draw(&rng);
    round->most = 3 + size_draw(&rng, MOST_ELEMENTS - 3);
    round->lane = 4L * round->most;
    harness_note("round %d: %s, up to %d elements", round->number, round->element.name,
                 round->most);
    const int64_t extent = round->element.extent, bytes = (harness.size + 1) * round->lane * extent;
    memset(round->model, 0xa5, (size_t)bytes);
    for (int64_t at = 0; at < bytes; at += extent)
        round->element.apply(round->model + at, rng_next(&rng), MPI_REPLACE);
    memcpy(round->fixture.bytes, round->model, (size_t)bytes);
    for (int target = 0; target < harness.size; target++)
        memcpy(round->lanes + target * round->lane * extent,
               round->model + harness.rank * round->lane * extent, (size_t)(round->lane * extent));
    for (int origin = 0; origin < harness.size; origin++)
        for (int step = 0; step < ACTIONS + harness.size; step++)
            round_act(round, origin, step, false);
}

static void rounds_run(enum flavor flavor, int first, int64_t rounds)
{
    const int64_t bytes = (harness.size + 1L) * LANE * ELEMENT_MAX;
    struct round round = {first, .lanes = harness_alloc((size_t)bytes),
                          .fixture = fixture_attach(flavor, bytes, rank_unit(harness.rank)),
                          .model = harness_alloc((size_t)bytes)};
    for (int failed = 0; round.number < first + rounds && !failed; round.number++) {
        round_prepare(&round);
        EXPECT_OK(Accrue_Win_fence(round.fixture.win));
        for (int step = 0; step < ACTIONS + harness.size; step++)
            round_act(&round, harness.rank, step, true);
        round_check_endings(&round);
        EXPECT_OK(Accrue_Win_fence(round.fixture.win));
        for (int lane = 0; lane <= harness.size; lane++)
            round_check_lane(&round, lane);
        for (int step = 0; step < ACTIONS + harness.size; step++)
            action_free(&round.issued[step]);
        failed = harness_failed();
        MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    free(round.lanes);
    free(round.model);
    fixture_detach(&round.fixture);
}

static void flavors_run(int64_t rounds)
{
    rounds_run(CREATED, 0, rounds / 2);
    rounds_run(ACCRUES, (int)rounds, rounds / 2);
}

static void random_programs_match_the_model(void)
{
    flavors_run(harness_option("TEST_ROUNDS", 40));
}

static void many_random_programs_match_the_model(void)
{
    flavors_run(harness_option("TEST_ROUNDS", 500));
}

/* As Debian sets it up, Open MPI 4.1 cannot create a window on one process. */
HARNESS_MAIN(
    "1 shm OMPI_MCA_osc=^ucx, "
    "2 shm, 3 shm tiny, 2 shm ACCRUE_CHUNK_SIZE=16, 2 tcp windows, 4 nodes windows tiny chaos, "
    "2 shm chaos, 3 nodes windows large, 2 shm tiny chaos large",
    TEST(random_programs_match_the_model), LARGE_TEST(many_random_programs_match_the_model))
