/* Random one-sided programs against a serial model. TEST_ROUNDS sets how many.
 *
 * A window has a lane for each origin, where any op goes and so the order shows, and a common lane
 * that all origins change with one op. Each rank replays every origin's random numbers to learn
 * what its window should hold, and compares every byte: an origin's lane as soon as that origin has
 * notified or flushed, and all of it after the fence. */
#include "elements.h"
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 40000, LANE = 4 * MOST_ELEMENTS, ACTIONS = 40 };
enum ending { BY_FENCE, BY_NOTIFICATION, BY_FLUSH };
enum stream { STREAM_ROUND, STREAM_ENDING, STREAM_ACTIONS };

struct round {
    int number;
    struct element element;
    int most;     /* elements in one update */
    int64_t lane; /* elements */
    struct fixture fixture;
    char *model;
};

struct action {
    int origin, target;
    MPI_Op op;
    int64_t start; /* in elements */
    struct pattern from, to;
    int from_count, to_count;
    int *indices; /* of an indexed update, whose two patterns are equal */
    uint64_t data;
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

/* From 1 to `most`, with every order of magnitude as likely. */
static int size_draw(struct rng *rng, int most)
{
    int bits = 0;
    while (most >> bits > 1)
        bits++;
    return (int)rng_between(rng, 1, most >> rng_between(rng, 0, bits));
}

static void action_draw_layouts(struct action *action, struct rng *rng, int most)
{
    const int a = rng_one_in(rng, 2) ? size_draw(rng, 4) : size_draw(rng, most);
    const int b = size_draw(rng, most / a), c = size_draw(rng, most / a / b);
    struct rng same = *rng;
    action->to = pattern_draw(rng, b, a);
    action->to_count = c;
    if (rng_one_in(rng, 4)) {
        action->from = pattern_draw(&same, b, a);
        action->from_count = c;
        action->indices = harness_alloc((size_t)c * sizeof(int));
        for (int i = 0; i < c; i++)
            action->indices[i] = (int)rng_between(rng, 0, c - 1);
    } else {
        action->from = pattern_draw(rng, c, b);
        action->from_count = a;
    }
}

static void action_draw(struct action *action, const struct round *round, struct rng *rng)
{
    const struct element *element = &round->element;
    const bool is_common = rng_one_in(rng, 4);
    action->op = element->ops[is_common ? 0 : rng_between(rng, 0, element->op_count - 1)];
    action_draw_layouts(action, rng, round->most);
    const int64_t slack = round->lane - (int64_t)action->to_count * action->to.extent;
    const int64_t start = rng_between(rng, 0, rng_one_in(rng, 2) ? slack : slack % 16);
    action->start = (is_common ? harness.size : action->origin) * round->lane + start / 4 * 4;
    action->data = rng_next(rng);
}

static void action_model(const struct action *action, const struct round *round)
{
    struct rng data = {action->data};
    for (int i = 0; i < action->to_count; i++) {
        const int64_t entry = action->indices ? action->indices[i] : i;
        for (int k = 0; k < action->to.size; k++) {
            const int64_t place = action->start + entry * action->to.extent + action->to.places[k];
            round->element.apply(round->model + place * round->element.extent, rng_next(&data),
                                 action->op);
        }
    }
}

static char *action_fill_origin(const struct action *action, const struct element *element)
{
    const struct pattern *from = &action->from;
    const size_t bytes =
        (size_t)element->extent * (size_t)action->from_count * (size_t)from->extent;
    char *origin = memset(harness_alloc(bytes), 0x5a, bytes);
    struct rng data = {action->data};
    for (int64_t i = 0; i < action->from_count; i++)
        for (int k = 0; k < from->size; k++)
            element->apply(origin + (i * from->extent + from->places[k]) * element->extent,
                           rng_next(&data), MPI_REPLACE);
    return origin;
}

/* A plain pattern is given as the predefined type itself, with a larger count. */
static void action_issue(const struct action *action, const struct round *round, bool notifies)
{
    const struct element *element = &round->element;
    const MPI_Win win = round->fixture.win;
    const MPI_Aint disp = action->start * element->extent / rank_unit(action->target);
    char *origin = action_fill_origin(action, element);
    const struct pattern *patterns[] = {&action->from, &action->to};
    MPI_Count counts[] = {action->from_count, action->to_count};
    MPI_Datatype derived[2], types[2];
    for (int k = 0; k < 2; k++) {
        derived[k] = pattern_commit(patterns[k], element);
        types[k] = patterns[k]->kind == PLAIN ? element->type : derived[k];
        counts[k] *= patterns[k]->kind == PLAIN ? patterns[k]->size : 1;
    }
    if (action->indices) {
        EXPECT_OK(Accrue_Accumulate_indexed(origin, action->to_count, derived[1], action->target,
                                            disp, action->indices, action->op, win));
        if (notifies)
            counter_raise(action->target, action->origin, win);
    } else if (notifies) {
        EXPECT_OK(Accrue_Accumulate_notify(origin, counts[0], types[0], action->target, disp,
                                           counts[1], types[1], action->op, action->origin, win));
    } else {
        EXPECT_OK(Accrue_Accumulate(origin, counts[0], types[0], action->target, disp, counts[1],
                                    types[1], action->op, win));
    }
    MPI_Type_free(&derived[0]);
    MPI_Type_free(&derived[1]);
    free(origin);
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
static void round_act(const struct round *round, int origin, int step, bool issues)
{
    struct rng rng = round_rng(round, origin, 0, STREAM_ACTIONS + step);
    const bool is_last = step >= ACTIONS;
    const int target = is_last ? step - ACTIONS : (int)rng_between(&rng, 0, harness.size - 1);
    if (!issues && target != harness.rank)
        return;
    struct action action = {.origin = origin, .target = target};
    action_draw(&action, round, &rng);
    if (issues) {
        round_disturb(round, &rng, target);
        action_issue(&action, round,
                     is_last && round_ending(round, origin, target) == BY_NOTIFICATION);
    } else {
        action_model(&action, round);
    }
    pattern_free(&action.from);
    pattern_free(&action.to);
    free(action.indices);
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
        /* This applies nothing. It orders this thread after the helper in a way that a race
           detector, which cannot follow the news through another process, can see. */
        if (ending == BY_FLUSH)
            EXPECT_OK(Accrue_Win_flush(harness.rank, round->fixture.win));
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
    for (int origin = 0; origin < harness.size; origin++)
        for (int step = 0; step < ACTIONS + harness.size; step++)
            round_act(round, origin, step, false);
}

static void rounds_run(int64_t rounds)
{
    const int64_t bytes = (harness.size + 1L) * LANE * ELEMENT_MAX;
    struct round round = {.fixture = fixture_attach(CREATED, bytes, rank_unit(harness.rank)),
                          .model = harness_alloc((size_t)bytes)};
    for (int failed = 0; round.number < rounds && !failed; round.number++) {
        round_prepare(&round);
        EXPECT_OK(Accrue_Win_fence(round.fixture.win));
        for (int step = 0; step < ACTIONS + harness.size; step++)
            round_act(&round, harness.rank, step, true);
        round_check_endings(&round);
        EXPECT_OK(Accrue_Win_fence(round.fixture.win));
        for (int lane = 0; lane <= harness.size; lane++)
            round_check_lane(&round, lane);
        failed = harness_failed();
        MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    free(round.model);
    fixture_detach(&round.fixture);
}

static void random_programs_match_the_model(void)
{
    rounds_run(harness_option("TEST_ROUNDS", 40));
}

static void many_random_programs_match_the_model(void)
{
    rounds_run(harness_option("TEST_ROUNDS", 500));
}

/* As Debian sets it up, Open MPI 4.1 cannot create a window on one process. */
HARNESS_MAIN(
    "1 shm OMPI_MCA_osc=^ucx, "
    "2 shm, 3 shm tiny, 2 shm ACCRUE_CHUNK_SIZE=16, 2 tcp windows, 4 nodes windows tiny chaos, "
    "2 shm chaos, 3 nodes windows large, 2 shm tiny chaos large",
    TEST(random_programs_match_the_model), LARGE_TEST(many_random_programs_match_the_model))
