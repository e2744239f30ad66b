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

static void usage_place(struct usage *usage, enum placement placement, int64_t entries)
{
    struct field_usage *first = usage->fields;
    int64_t next = 0, array = 0;
    for (struct field_usage *field = first; field < first + usage->nfields; field++) {
        field->from = field->into = next;
        array = entries * field->stride;
        next += placement == MEMBERS ? field->width : array;
    }
    if (placement == TWO_ARRAYS || placement == ASKEW)
        first->from = placement == ASKEW ? first->width + 1 : array;
    usage->pool_size = first[usage->nfields - 1].from + array + 1;
}

static struct trial trial_make(const struct problem *problem, struct rng *rng, struct usage usage,
                               enum placement placement)
{
    int64_t entries = 0;
    for (int rank = 0; rank < harness.size; rank++)
        if (problem->shares[rank].nentries > entries)
            entries = problem->shares[rank].nentries;
    usage_place(&usage, placement, entries + 1);

    uint64_t *pools[MODEL_RANKS] = {0};
    for (int rank = 0; rank < harness.size; rank++)
        pools[rank] = pool_random(rng, usage.pool_size);
    const size_t bytes = (size_t)usage.pool_size * sizeof(uint64_t);
    struct trial trial = {problem, usage, placement, .pool = harness_alloc(bytes)};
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
    const struct usage usage = {.nfields = 1,
                                .fields = {{.fold = fold, .width = width, .stride = width}}};
    return trial_make(problem, rng, usage, IN_PLACE);
}

static struct field_usage field_random(struct rng *rng, int members)
{
    struct field_usage field = {0};
    field.width = rng_one_in(rng, 3) ? 1 : (int)rng_between(rng, 1, rng_one_in(rng, 3) ? 17 : 5);
    field.fold = rng_one_in(rng, 2) ? FOLD_SUM : (enum fold)rng_between(rng, 0, FOLDS - 1);
    field.stride = field.width * members + rng_one_in(rng, 4);
    return field;
}

struct trial trial_random(const struct problem *problem, struct rng *rng)
{
    const enum placement placement =
        rng_one_in(rng, 3) ? MIXED : (enum placement)rng_between(rng, 0, MEMBERS);
    struct usage usage = {.nfields =
                              placement >= FIELDS ? (int)rng_between(rng, 1, MODEL_FIELDS) : 1};
    usage.update = problem->constructor < BY_IDS && (placement < FIELDS || placement == MIXED) &&
                   rng_one_in(rng, 3);
    for (int f = 0; f < usage.nfields; f++) {
        struct field_usage *field = &usage.fields[f];
        *field = f == 0 || placement == MIXED
                     ? field_random(rng, placement == MEMBERS ? usage.nfields : 1)
                     : usage.fields[0];
        field->fold =
            usage.update && (placement != MIXED || rng_one_in(rng, 2)) ? FOLD_REPLACE : field->fold;
        field->shifted =
            placement == MIXED && problem->constructor == BY_LISTS && rng_one_in(rng, 2);
    }
    return trial_make(problem, rng, usage, placement);
}

static MPI_Datatype usage_make_type(const struct field_usage *usage)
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

static int trial_call(struct trial *trial, const Accrue_Field fields[], Accrue_Halo halo,
                      bool blocking)
{
    const struct usage *usage = &trial->usage;
    const int count = usage->nfields, way = usage->update ? ACCRUE_TO_GHOSTS : ACCRUE_TO_OWNERS;
    Accrue_Request *request = &trial->request;
    MPI_Datatype entry = fields->entry;
    MPI_Op op = fields->op;
    void *arrays[MODEL_FIELDS] = {0};
    for (int f = 0; f < count; f++)
        arrays[f] = fields[f].buf;
    const void *from =
        trial->placement == IN_PLACE ? MPI_IN_PLACE : trial->pool + usage->fields->from;
    if (trial->placement == MIXED)
        return blocking ? Accrue_Halo_exchange(count, fields, way, halo)
                        : Accrue_Halo_iexchange(count, fields, way, halo, request);
    if (trial->placement >= FIELDS)
        return blocking ? Accrue_Halo_accumulate_fields(count, arrays, entry, op, halo)
                        : Accrue_Halo_iaccumulate_fields(count, arrays, entry, op, halo, request);
    if (usage->update)
        return blocking ? Accrue_Halo_update(from, arrays[0], entry, halo)
                        : Accrue_Halo_iupdate(from, arrays[0], entry, halo, request);
    return blocking ? Accrue_Halo_accumulate(from, arrays[0], entry, op, halo)
                    : Accrue_Halo_iaccumulate(from, arrays[0], entry, op, halo, request);
}

/* Once an exchange has started, its own array of things to send no longer matters. */
static void trial_spoil_source(struct trial *trial)
{
    const int64_t first = trial->usage.fields->from;
    uint64_t *const pools[] = {trial->pool, trial->before, trial->expected};
    for (int i = 0; i < LENGTH_OF(pools); i++)
        memset(pools[i] + first, 0x41, (size_t)(trial->usage.pool_size - first) * 8);
}

/* Twice is no change. The interior is wrong while an exchange starts, as if yet to be computed. */
static void trial_flip_interior(struct trial *trial)
{
    const struct usage *usage = &trial->usage;
    int *boundary = model_boundary(trial->problem);
    for (const struct field_usage *field = usage->fields; field < usage->fields + usage->nfields;
         field++)
        for (int64_t i = 0; i < trial->problem->shares[harness.rank].nentries; i++)
            trial->pool[field->into + i * field->stride] ^= (uint64_t)!boundary[i] << 50;
    free(boundary);
}

static uint64_t *shifts_new(const struct field_usage *field)
{
    uint64_t *shifts = harness_alloc((size_t)field->width * MODEL_LISTS * sizeof *shifts);
    for (int i = 0; i < field->width * MODEL_LISTS; i++)
        shifts[i] = model_shift(field, harness.rank, i / field->width, i % field->width);
    return shifts;
}

void trial_start(struct trial *trial, Accrue_Halo halo, bool blocking)
{
    const struct usage *usage = &trial->usage;
    EXPECT_OK(MPI_Op_create(skew, 0, &trial->skew));
    MPI_Op ops[FOLDS] = {MPI_SUM, MPI_MAX, trial->skew, MPI_REPLACE};
    Accrue_Field fields[MODEL_FIELDS] = {0};
    uint64_t *shifts[MODEL_FIELDS] = {0};
    for (int f = 0; f < usage->nfields; f++) {
        const struct field_usage *field = &usage->fields[f];
        shifts[f] = field->shifted ? shifts_new(field) : NULL;
        fields[f] = (Accrue_Field){trial->pool + field->into, usage_make_type(field),
                                   ops[field->fold], shifts[f]};
    }
    const bool overlaps = !blocking && trial->problem->constructor >= BY_IDS &&
                          usage->fields->from == usage->fields->into;
    if (overlaps)
        trial_flip_interior(trial);
    EXPECT_OK(trial_call(trial, fields, halo, blocking));
    if (overlaps)
        trial_flip_interior(trial);
    for (int f = 0; f < usage->nfields; f++) {
        if (usage->fields[f].stride > 1)
            EXPECT_OK(MPI_Type_free(&fields[f].entry));
        free(shifts[f]);
    }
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
        FAIL("placement %d, update %d, %d fields; the first has fold %d, width %d, stride %d",
             trial->placement, usage->update, usage->nfields, usage->fields->fold,
             usage->fields->width, usage->fields->stride);
    EXPECT_OK(MPI_Op_free(&trial->skew));
    free(trial->pool);
    free(trial->before);
    free(trial->expected);
}
