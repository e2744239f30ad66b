/* Random legal MPI programs, in every mode of synchronisation, against a serial model. TEST_ROUNDS
 * sets how many.
 *
 * A window has a lane for each origin and a common one, as in tests/rma/property.c. MPI forbids
 * calls that conflict, so a lane is cut into slots. In one epoch, or between two flushes, a slot
 * gets one put, one get, or accumulating calls with one op. */
#include "rma/actions.h"
#include "rma/fixture.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 12000, SLOTS = 4, PHASES = 3, CHAIN = 3, RANKS_MAX = 8 };
enum mode { BY_FENCE, BY_GROUPS, BY_EXCLUSIVE_LOCK, BY_SHARED_LOCK, BY_LOCK_ALL, MODES };

struct round {
    int number;
    enum mode mode;
    bool no_check;
    struct element element;
    int most;
    int64_t slot; /* elements */
    struct fixture fixture;
    char *models[RANKS_MAX]; /* of every rank's window */

    int nissued, nrequests;
    struct action issued[RANKS_MAX * (SLOTS + 1) * CHAIN];
    MPI_Request requests[RANKS_MAX * (SLOTS + 1) * CHAIN];
};

static struct rng round_rng(const struct round *round, int phase, int origin, int target)
{
    return rng_stream((uint64_t)round->number << 32 | (uint64_t)(phase + 1) << 16 |
                      (uint64_t)origin << 8 | (uint64_t)target);
}

static bool round_links(const struct round *round, int phase, int origin, int target)
{
    struct rng rng = round_rng(round, PHASES + phase, origin, target);
    return !rng_one_in(&rng, 4);
}

/* With a request, or else with large counts where MPI has them. */
#if MPI_VERSION >= 4
#define CALL(name, with_request, ...)                                                              \
    (request                                                                                       \
         ? (large ? with_request##_c(__VA_ARGS__, request) : with_request(__VA_ARGS__, request))   \
     : large ? name##_c(__VA_ARGS__)                                                               \
             : name(__VA_ARGS__))
#else
#define CALL(name, with_request, ...)                                                              \
    ((void)large, request ? with_request(__VA_ARGS__, request) : name(__VA_ARGS__))
#endif

static int action_call(const struct action *action, bool is_atomic, int target,
                       MPI_Request *request, MPI_Win win)
{
    const int from = action->counts[FROM], to = action->counts[TO];
    MPI_Datatype own = action->types[FROM], theirs = action->types[TO];
    const MPI_Aint disp = action->start * action->element->extent;
    const bool large = action->data % 2;
    if (!is_atomic)
        return action->fetches ? CALL(MPI_Get, MPI_Rget, action->result, from, own, target, disp,
                                      to, theirs, win)
                               : CALL(MPI_Put, MPI_Rput, action->origin, from, own, target, disp,
                                      to, theirs, win);
    if (!action->fetches)
        return CALL(MPI_Accumulate, MPI_Raccumulate, action->origin, from, own, target, disp, to,
                    theirs, action->op, win);
    if (from == 1 && own == theirs && !request)
        return MPI_Fetch_and_op(action->origin, action->result, own, target, disp, action->op, win);
    return CALL(MPI_Get_accumulate, MPI_Rget_accumulate, action->origin, from, own, action->result,
                from, own, target, disp, to, theirs, action->op, win);
}

static void round_issue(struct round *round, struct action *action, bool is_atomic, int target)
{
    const bool has_request = round->mode >= BY_EXCLUSIVE_LOCK && action->data % 3 == 0;
    MPI_Request *request = has_request ? &round->requests[round->nrequests++] : NULL;
    EXPECT_EQ(action_call(action, is_atomic, target, request, round->fixture.win), MPI_SUCCESS);
    action_free_types(action);
    round->issued[round->nissued++] = *action;
}

/* Models one origin's calls on one target, and makes them if they are this rank's. */
static void round_act(struct round *round, int phase, int origin, int target)
{
    struct rng rng = round_rng(round, phase, origin, target);
    const struct element *element = &round->element;
    for (int slot = 0; slot <= SLOTS && round_links(round, phase, origin, target); slot++) {
        const bool is_common = slot == SLOTS, is_atomic = is_common || rng_one_in(&rng, 2);
        const int64_t first =
            (is_common ? harness.size * SLOTS : origin * SLOTS + slot) * round->slot;
        MPI_Op op = !is_atomic
                        ? MPI_REPLACE
                        : element->ops[is_common ? 0 : rng_between(&rng, 0, element->op_count - 1)];
        for (int64_t calls = rng_between(&rng, 0, is_atomic ? CHAIN : 1); calls > 0; calls--) {
            struct action action = action_draw(element, &rng, rng_one_in(&rng, 6) ? 1 : round->most,
                                               first, round->slot, false);
            action.fetches = !is_common && rng_one_in(&rng, 2);
            action.op = action.fetches && (!is_atomic || rng_one_in(&rng, 3)) ? MPI_NO_OP : op;
            if (origin == harness.rank)
                action_open(&action);
            action_model(&action, round->models[target]);
            if (origin == harness.rank)
                round_issue(round, &action, is_atomic, target);
            else
                action_free(&action);
        }
    }
}

/* Once they are complete here. */
static void round_check_results(struct round *round)
{
    for (int i = 0; i < round->nrequests; i++)
        MPI_Wait(&round->requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < round->nissued; i++)
        action_free(&round->issued[i]);
    round->nissued = round->nrequests = 0;
}

static void round_act_on_all(struct round *round, int phase)
{
    for (int target = 0; target < harness.size; target++)
        round_act(round, phase, harness.rank, target);
}

static MPI_Group round_group(const struct round *round, int phase, bool of_origins)
{
    int ranks[RANKS_MAX], count = 0;
    for (int other = harness.size - 1; other >= 0; other--)
        if (round_links(round, phase, of_origins ? other : harness.rank,
                        of_origins ? harness.rank : other))
            ranks[count++] = other;
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static void phase_by_groups(struct round *round, int phase, int assertions)
{
    MPI_Win win = round->fixture.win;
    MPI_Group groups[] = {round_group(round, phase, true), round_group(round, phase, false)};
    MPI_Win_post(groups[0], assertions, win);
    if (round->no_check)
        harness_barrier();
    MPI_Win_start(groups[1], assertions, win);
    round_act_on_all(round, phase);
    MPI_Win_complete(win);
    round_check_results(round);
    if (phase % 2)
        MPI_Win_wait(win);
    for (int done = phase % 2; !done;)
        MPI_Win_test(win, &done);
    for (int i = 0; i < 2; i++)
        if (groups[i] != MPI_GROUP_EMPTY)
            MPI_Group_free(&groups[i]);
}

static void phase_by_locks(struct round *round, int phase, int assertions)
{
    MPI_Win win = round->fixture.win;
    const bool is_shared = round->mode == BY_SHARED_LOCK;
    for (int target = 0; target < harness.size; target++) {
        MPI_Win_lock(is_shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target,
                     is_shared ? assertions : 0, win);
        round_act(round, phase, harness.rank, target);
        if (phase % 2) {
            MPI_Win_flush_local(target, win);
            round_check_results(round);
        }
        MPI_Win_unlock(target, win);
        round_check_results(round);
    }
}

static void phase_run(struct round *round, int phase)
{
    MPI_Win win = round->fixture.win;
    const int assertions = round->no_check ? MPI_MODE_NOCHECK : 0;
    const bool is_last = phase == PHASES - 1;
    if (round->mode == BY_FENCE) {
        if (phase == 0)
            MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        round_act_on_all(round, phase);
        MPI_Win_fence(is_last && round->no_check ? MPI_MODE_NOSUCCEED : 0, win);
    } else if (round->mode == BY_GROUPS) {
        phase_by_groups(round, phase, assertions);
    } else if (round->mode != BY_LOCK_ALL) {
        phase_by_locks(round, phase, assertions);
    } else {
        if (phase == 0)
            MPI_Win_lock_all(assertions, win);
        round_act_on_all(round, phase);
        if (phase == 0) {
            MPI_Win_flush_local_all(win);
            round_check_results(round);
        }
        for (int target = 0; phase == 0 && target < harness.size; target++)
            MPI_Win_flush(target, win);
        if (phase > 0)
            (is_last ? MPI_Win_unlock_all : MPI_Win_flush_all)(win);
    }
    round_check_results(round);
}

/* Under a lock of its own, which makes the stores or loads right in any memory model. */
static void round_visit_own(const struct round *round, bool stores, size_t bytes)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, harness.rank, 0, round->fixture.win);
    helper_meet();
    if (stores)
        memcpy(round->fixture.bytes, round->models[harness.rank], bytes);
    else
        EXPECT_BYTES(round->fixture.bytes, round->models[harness.rank], bytes);
    helper_meet();
    MPI_Win_unlock(harness.rank, round->fixture.win);
}

static void round_run(struct round *round)
{
    struct rng rng = round_rng(round, -1, 0, 0);
    round->mode = (enum mode)(round->number % MODES);
    round->no_check = rng_one_in(&rng, 3);
    round->element = element_draw(&rng);
    round->most = size_draw(&rng, harness.tiny ? MOST_ELEMENTS / 10 : MOST_ELEMENTS);
    round->slot = 4L * round->most;
    harness_note("round %d: mode %d, %s, up to %d elements", round->number, round->mode,
                 round->element.name, round->most);
    const size_t bytes = (size_t)((harness.size * SLOTS + 1) * round->slot * round->element.extent);
    for (int rank = 0; rank < harness.size; rank++) {
        memset(round->models[rank], 0xa5, bytes);
        for (size_t at = 0; at < bytes; at += (size_t)round->element.extent)
            round->element.apply(round->models[rank] + at, rng_next(&rng), MPI_REPLACE);
    }
    round_visit_own(round, true, bytes);
    harness_barrier();
    for (int phase = 0; phase < PHASES; phase++) {
        phase_run(round, phase);
        for (int origin = 0; origin < harness.size; origin++)
            if (origin != harness.rank)
                round_act(round, phase, origin, harness.rank);
    }
    if (round->mode >= BY_EXCLUSIVE_LOCK) /* the other modes tell the target themselves */
        harness_barrier();
    round_visit_own(round, false, bytes);
}

static void rounds_run(int64_t rounds)
{
    const size_t bytes = (size_t)(harness.size * SLOTS + 1) * 4 * MOST_ELEMENTS * ELEMENT_MAX;
    struct round *round = harness_alloc(sizeof *round);
    for (int rank = 0; rank < harness.size; rank++)
        round->models[rank] = harness_alloc(bytes);
    for (enum flavor flavor = CREATED; flavor < FLAVORS; flavor++) {
        if (!flavor_is_possible(flavor))
            continue;
        const int64_t taken = harness_stat("taken_bytes");
        round->fixture = fixture_create(flavor, (int64_t)bytes, 1);
        EXPECT_EQ(harness_stat("taken_bytes") - taken, getenv("ACCRUE_TAKE") ? 0 : (int64_t)bytes);
        MPI_Win_set_errhandler(round->fixture.win, MPI_ERRORS_ARE_FATAL);
        for (int failed = 0, i = 0; i < rounds && !failed; i++, round->number++) {
            round_run(round);
            failed = harness_failed();
            MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        }
        fixture_free(&round->fixture);
    }
    for (int rank = 0; rank < harness.size; rank++)
        free(round->models[rank]);
    free(round);
}

static void random_programs_match_the_model(void)
{
    rounds_run(harness_option("TEST_ROUNDS", 3L * MODES));
}

static void many_random_programs_match_the_model(void)
{
    rounds_run(harness_option("TEST_ROUNDS", 60L * MODES));
}

/* As Debian sets it up, Open MPI 4.1 cannot create a window on one process. */
HARNESS_MAIN("1 shm OMPI_MCA_osc=^ucx, 2 shm, 3 shm tiny, 2 tcp windows, 2 mpi windows, 4 nodes "
             "windows tiny chaos, "
             "3 nodes windows large, 2 shm tiny chaos large",
             TEST(random_programs_match_the_model),
             LARGE_TEST(many_random_programs_match_the_model))
