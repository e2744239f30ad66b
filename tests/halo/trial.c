/* Choosing how to call an exchange, making the call and checking what it did. */
#include "halo/trial.h"

#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function's signature
static void skew(void *incoming, void *held, int *count, MPI_Datatype *type)
{
    int size;
    MPI_Aint lb, extent;
    EXPECT_OK(MPI_Type_size(*type, &size));
    EXPECT_OK(MPI_Type_get_extent(*type, &lb, &extent));
    const uint64_t *in = incoming;
    uint64_t *inout = held;
    for (int i = 0; i < *count; i++, in += extent / 8, inout += extent / 8)
        for (int v = 0; v < size / 8; v++)
            inout[v] = model_combine(FOLD_SKEW, in[v], inout[v]);
}

/* Doubles of many magnitudes, so that their sum depends on its order. */
static uint64_t *pool_random(struct rng *rng, int64_t size)
{
    uint64_t *pool = harness_alloc((size_t)size * sizeof *pool);
    for (int64_t i = 0; i < size; i++)
        pool[i] = (rng_next(rng) & UINT64_C(0x80ffffffffffffff)) | UINT64_C(0x40) << 56;
    return pool;
}

static void usage_place(struct usage *usage, enum placement placement, int64_t array)
{
    for (int f = 0; f < usage->nfields; f++)
        usage->from[f] = usage->into[f] = f * (placement == MEMBERS ? usage->width : array);
    if (placement == TWO_ARRAYS || placement == ASKEW)
        usage->from[0] = placement == ASKEW ? usage->width + 1 : array;
    usage->pool_size = usage->from[usage->nfields - 1] + array + 1;
}

static struct trial trial_make(const struct problem *problem, struct rng *rng, struct usage usage,
                               enum placement placement)
{
    int64_t entries = 0;
    for (int rank = 0; rank < harness.size; rank++)
        if (problem->shares[rank].nentries > entries)
            entries = problem->shares[rank].nentries;
    usage_place(&usage, placement, (entries + 1) * usage.stride);

    uint64_t *pools[MODEL_RANKS] = {0};
    for (int rank = 0; rank < harness.size; rank++)
        pools[rank] = pool_random(rng, usage.pool_size);
    const size_t bytes = (size_t)usage.pool_size * sizeof(uint64_t);
    struct trial trial = {.usage = usage, .placement = placement, .pool = harness_alloc(bytes)};
    trial.before = harness_alloc(bytes);
    memcpy(trial.before, pools[harness.rank], bytes);
    memcpy(trial.pool, trial.before, bytes);
    trial.expected = model_exchange(problem, &usage, pools, harness.rank);
    for (int rank = 0; rank < harness.size; rank++)
        free(pools[rank]);
    return trial;
}

struct trial trial_plain(const struct problem *problem, struct rng *rng, enum fold fold, int width)
{
    const struct usage usage = {.fold = fold, .width = width, .stride = width, .nfields = 1};
    return trial_make(problem, rng, usage, IN_PLACE);
}

struct trial trial_random(const struct problem *problem, struct rng *rng)
{
    const enum placement placement = (enum placement)rng_between(rng, 0, PLACEMENTS - 1);
    struct usage usage = {.nfields = 1};
    usage.width = rng_one_in(rng, 3) ? 1 : (int)rng_between(rng, 1, 7);
    usage.fold = rng_one_in(rng, 2) ? FOLD_SUM : (enum fold)rng_between(rng, 0, FOLDS - 1);
    if (placement >= FIELDS)
        usage.nfields = (int)rng_between(rng, 1, MODEL_FIELDS);
    else if (problem->constructor <= BY_GHOSTS && rng_one_in(rng, 4))
        usage.update = true;
    if (usage.update)
        usage.fold = FOLD_REPLACE;
    usage.stride = usage.width * (placement == MEMBERS ? usage.nfields : 1) + rng_one_in(rng, 4);
    return trial_make(problem, rng, usage, placement);
}

static MPI_Datatype usage_make_type(const struct usage *usage)
{
    MPI_Datatype value = usage->fold == FOLD_SUM ? MPI_DOUBLE : MPI_INT64_T, block, entry;
    if (usage->stride == 1)
        return value;
    EXPECT_OK(MPI_Type_contiguous(usage->width, value, &block));
    EXPECT_OK(MPI_Type_create_resized(block, 0, (MPI_Aint)usage->stride * 8, &entry));
    EXPECT_OK(MPI_Type_commit(&entry));
    EXPECT_OK(MPI_Type_free(&block));
    return entry;
}

static int trial_call(struct trial *trial, MPI_Datatype entry, Accrue_Halo halo, bool blocking)
{
    const struct usage *usage = &trial->usage;
    Accrue_Request *request = &trial->request;
    void *fields[MODEL_FIELDS] = {0};
    for (int f = 0; f < usage->nfields; f++)
        fields[f] = trial->pool + usage->into[f];
    const void *from = trial->placement == IN_PLACE ? MPI_IN_PLACE : trial->pool + usage->from[0];
    if (trial->placement >= FIELDS && blocking)
        return Accrue_Halo_accumulate_fields(usage->nfields, fields, entry, trial->op, halo);
    if (trial->placement >= FIELDS)
        return Accrue_Halo_iaccumulate_fields(usage->nfields, fields, entry, trial->op, halo,
                                              request);
    if (usage->update)
        return blocking ? Accrue_Halo_update(from, fields[0], entry, halo)
                        : Accrue_Halo_iupdate(from, fields[0], entry, halo, request);
    return blocking ? Accrue_Halo_accumulate(from, fields[0], entry, trial->op, halo)
                    : Accrue_Halo_iaccumulate(from, fields[0], entry, trial->op, halo, request);
}

/* Once an exchange has started, its own array of things to send no longer matters. */
static void trial_spoil_source(struct trial *trial)
{
    const int64_t first = trial->usage.from[0];
    uint64_t *const pools[] = {trial->pool, trial->before, trial->expected};
    for (int i = 0; i < LENGTH_OF(pools); i++)
        memset(pools[i] + first, 0x41, (size_t)(trial->usage.pool_size - first) * 8);
}

void trial_start(struct trial *trial, Accrue_Halo halo, bool blocking)
{
    MPI_Op ops[FOLDS] = {MPI_SUM, MPI_MAX, MPI_OP_NULL, MPI_REPLACE};
    trial->op = ops[trial->usage.fold];
    if (trial->usage.fold == FOLD_SKEW)
        EXPECT_OK(MPI_Op_create(skew, 0, &trial->op));
    MPI_Datatype entry = usage_make_type(&trial->usage);
    EXPECT_OK(trial_call(trial, entry, halo, blocking));
    if (trial->usage.stride > 1)
        EXPECT_OK(MPI_Type_free(&entry));
    if (!blocking && trial->placement == TWO_ARRAYS)
        trial_spoil_source(trial);
}

void trial_finish(struct trial *trial)
{
    const struct usage *usage = &trial->usage;
    const size_t bytes = (size_t)usage->pool_size * sizeof(uint64_t);
    if (trial->request != ACCRUE_REQUEST_NULL) {
        EXPECT_BYTES(trial->pool, trial->before, bytes);
        EXPECT_OK(Accrue_Wait(&trial->request, MPI_STATUS_IGNORE));
    }
    if (!EXPECT_BYTES(trial->pool, trial->expected, bytes))
        FAIL("fold %d, placement %d, width %d, stride %d, %d fields, update %d", usage->fold,
             trial->placement, usage->width, usage->stride, usage->nfields, usage->update);
    if (usage->fold == FOLD_SKEW)
        EXPECT_OK(MPI_Op_free(&trial->op));
    free(trial->pool);
    free(trial->before);
    free(trial->expected);
}
