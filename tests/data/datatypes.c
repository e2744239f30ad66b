/* Derived datatypes place every value where their type map says, under every kind of op. */
#include "ring.h"
#include "typemap.h"

#include <stdlib.h>
#include <string.h>

enum effect { ADDS, STORES, ADDS_BY_USER_OP, FOLDS_BY_USER_OP, EFFECTS };

/* Neither commutative nor harmless to repeat. */
static uint32_t fold(uint32_t in, uint32_t buf)
{
    return 3 * in - 5 * buf;
}

static uint32_t effect_apply(enum effect effect, uint32_t in, uint32_t buf)
{
    return effect == STORES ? in : effect == FOLDS_BY_USER_OP ? fold(in, buf) : in + buf;
}

/* What the user op should be given. */
static struct {
    const struct typemap *map;
    MPI_Datatype type;
    enum effect effect;
    int64_t elements;
} user;

static void user_op(void *in, void *buf, int *count, MPI_Datatype *type)
{
    EXPECT(*type == user.type);
    EXPECT((uintptr_t)in % sizeof(uint32_t) == 0);
    user.elements += *count;
    for (int64_t i = 0; i < *count * user.map->count; i++) {
        const int64_t place = typemap_place(user.map, i);
        uint32_t *value = (uint32_t *)((uintptr_t)buf + place);
        *value = effect_apply(user.effect, *(const uint32_t *)((uintptr_t)in + place), *value);
    }
}

static MPI_Op effect_begin(enum effect effect, const struct typemap *map)
{
    MPI_Op op = effect == STORES ? MPI_REPLACE : MPI_SUM;
    user.map = map;
    user.type = map->type;
    user.effect = effect;
    user.elements = 0;
    if (effect >= ADDS_BY_USER_OP)
        MPI_Op_create(user_op, effect == ADDS_BY_USER_OP, &op);
    return op;
}

static void effect_end(MPI_Op *op, int64_t values)
{
    if (user.effect < ADDS_BY_USER_OP)
        return;
    EXPECT_EQ(user.elements, (values + user.map->count - 1) / user.map->count);
    MPI_Op_free(op);
}

/* A message of one type into an array of another, which it seldom fills to an element's end. */
struct trial {
    struct typemap out, in;
    int64_t out_count, in_count;
    struct array from, to;
};

static struct trial trial_random(struct rng *rng, enum constructor out, enum constructor in,
                                 int depth, enum effect effect)
{
    struct trial trial;
    trial.out = typemap_random(rng, out, depth);
    trial.in = typemap_random(rng, in, depth);
    const int64_t wanted = rng_between(rng, 1, rng_one_in(rng, 8) && !harness.tiny ? 30000 : 600);
    trial.out_count = 1 + wanted / (trial.out.count + trial.out.extent / 64);
    const int64_t values = trial.out_count * trial.out.count;
    trial.in_count = (values + trial.in.count - 1) / trial.in.count + rng_between(rng, 0, 1);
    trial.from = array_random(rng, &trial.out, trial.out_count);
    trial.to = array_random(rng, &trial.in, trial.in_count);
    for (int64_t i = 0; i < values; i++) {
        uint32_t *value = array_model(&trial.to, typemap_place(&trial.in, i));
        *value =
            effect_apply(effect, *array_model(&trial.from, typemap_place(&trial.out, i)), *value);
    }
    return trial;
}

static void trial_end(struct trial *trial)
{
    EXPECT_BYTES(trial->to.memory, trial->to.model, trial->to.bytes);
    EXPECT_BYTES(trial->from.memory, trial->from.model, trial->from.bytes);
    array_free(&trial->from);
    array_free(&trial->to);
    typemap_free(&trial->out);
    typemap_free(&trial->in);
}

static void trial_run(uint64_t number, enum constructor out, enum constructor in, int depth,
                      enum effect effect)
{
    struct rng rng = rng_stream(number);
    harness_note("trial %d: constructor %d into %d, effect %d", (int)number, out, in, effect);
    struct trial trial = trial_random(&rng, out, in, depth, effect);
    MPI_Op op = effect_begin(effect, &trial.in);
    EXPECT_OK(ring_exchange(array_buffer(&trial.from), trial.out_count, trial.out.type,
                            array_buffer(&trial.to), trial.in_count, trial.in.type, op));
    effect_end(&op, trial.out_count * trial.out.count);
    trial_end(&trial);
}

static void every_constructor_meets_every_other(void)
{
    uint64_t number = 0;
    for (enum constructor out = 0; out < CONSTRUCTORS; out++)
        for (enum constructor in = 0; in < CONSTRUCTORS; in++)
            trial_run(number++, out, in, 0, (enum effect)((out + in) % EFFECTS));
}

static void random_nested_types_follow_their_type_maps(void)
{
    struct rng rng = rng_stream(0);
    const int64_t trials = harness_option("TEST_TRIALS", harness.size == 1 ? 600 : 120);
    for (int64_t number = 0; number < trials; number++) {
        const enum constructor out = (enum constructor)rng_between(&rng, 0, CONSTRUCTORS - 1);
        const enum constructor in = (enum constructor)rng_between(&rng, 0, CONSTRUCTORS - 1);
        trial_run(1000 + number, out, in, 3, (enum effect)(number % EFFECTS));
    }
}

/* MPI gives the freed handles to the decoy and to the next trial's types. */
static void types_may_be_freed_while_pending(void)
{
    struct rng rng = rng_stream(0);
    for (int number = 0; number < 60; number++) {
        const enum effect effect = (enum effect)(number % EFFECTS);
        struct trial trial = trial_random(&rng, INDEXED, VECTOR, 1, effect);
        MPI_Op op = effect_begin(effect, &trial.in);
        Accrue_Request requests[2];
        harness_note("trial %d", number);
        EXPECT_OK(MPIX_Irecv_accumulate(array_buffer(&trial.to), trial.in_count, trial.in.type, op,
                                        ring_previous(), 0, harness_comm(), &requests[0]));
        MPI_Type_free(&trial.in.type);
        struct typemap decoy = typemap_random(&rng, HVECTOR, 0);
        EXPECT_OK(MPIX_Isend_accumulate(array_buffer(&trial.from), trial.out_count, trial.out.type,
                                        ring_next(), 0, harness_comm(), &requests[1]));
        MPI_Type_free(&trial.out.type);
        EXPECT_OK(Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE));
        effect_end(&op, trial.out_count * trial.out.count);
        typemap_free(&decoy);
        trial_end(&trial);
    }
}

/* One value on the stack and one on the heap, terabytes apart. */
static void absolute_addresses_work_from_mpi_bottom(void)
{
    uint32_t *heap = harness_alloc(4 * sizeof(*heap)), stack[4];
    MPI_Aint out_places[2], in_places[2];
    MPI_Get_address(&heap[0], &out_places[0]);
    MPI_Get_address(&stack[0], &out_places[1]);
    MPI_Get_address(&stack[2], &in_places[0]);
    MPI_Get_address(&heap[2], &in_places[1]);
    struct typemap out = {0}, in = {.count = 2, .places = (int64_t[]){in_places[0], in_places[1]}};
    MPI_Type_create_hindexed_block(2, 1, out_places, MPI_INT32_T, &out.type);
    MPI_Type_create_hindexed_block(2, 1, in_places, MPI_INT32_T, &in.type);
    MPI_Type_commit(&out.type);
    MPI_Type_commit(&in.type);
    /* A sanitizer leaves no gap in the address space as wide as a user op's scratch. */
    for (enum effect effect = 0; effect < (harness.sanitized ? ADDS_BY_USER_OP : EFFECTS);
         effect++) {
        MPI_Op op = effect_begin(effect, &in);
        memcpy(heap, (const uint32_t[]){1, 2, 3, 4}, sizeof stack);
        memcpy(stack, (const uint32_t[]){10, 20, 30, 40}, sizeof stack);
        EXPECT_OK(ring_exchange(MPI_BOTTOM, 1, out.type, MPI_BOTTOM, 1, in.type, op));
        effect_end(&op, 2);
        EXPECT_BYTES(heap, ((const uint32_t[]){1, 2, effect_apply(effect, 10, 3), 4}),
                     sizeof stack);
        EXPECT_BYTES(stack, ((const uint32_t[]){10, 20, effect_apply(effect, 1, 30), 40}),
                     sizeof stack);
    }
    MPI_Type_free(&out.type);
    MPI_Type_free(&in.type);
    free(heap);
}

/* Columns interleave when their extent is one value, and run backwards when it is negative. */
static void small_and_negative_extents_transpose(void)
{
    enum { SIDE = 37 };
    static uint32_t out[SIDE][SIDE], actual[SIDE][SIDE], expected[SIDE][SIDE];
    int64_t places[SIDE];
    struct rng rng = rng_stream(0);
    MPI_Datatype column = MPI_DATATYPE_NULL;
    MPI_Type_vector(SIDE, 1, SIDE, MPI_INT32_T, &column);
    for (int i = 0; i < SIDE; i++)
        places[i] = i * (int64_t)sizeof(out[0]);
    for (int number = 0; number < 2 * EFFECTS; number++) {
        const int step = number % 2 ? -1 : 1, first = number % 2 ? SIDE - 1 : 0;
        const enum effect effect = (enum effect)(number / 2);
        struct typemap map = {MPI_DATATYPE_NULL, step * (int64_t)sizeof(uint32_t), SIDE, places};
        MPI_Type_create_resized(column, 0, map.extent, &map.type);
        MPI_Type_commit(&map.type);
        rng_fill(&rng, out, sizeof out);
        rng_fill(&rng, actual, sizeof actual);
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++)
                expected[j][first + step * i] =
                    effect_apply(effect, out[i][j], actual[j][first + step * i]);
        MPI_Op op = effect_begin(effect, &map);
        EXPECT_OK(
            ring_exchange(out, SIDE * SIDE, MPI_INT32_T, &actual[0][first], SIDE, map.type, op));
        effect_end(&op, SIDE * SIDE);
        EXPECT_BYTES(actual, expected, sizeof actual);
        MPI_Type_free(&map.type);
    }
    MPI_Type_free(&column);
}

struct particle {
    double mass;
    int unsent;
    short id;
    char kind;
};

static void particles_merge(void *in, void *buf, int *count, MPI_Datatype *type)
{
    (void)type;
    EXPECT((uintptr_t)in % _Alignof(struct particle) == 0);
    for (int i = 0; i < *count; i++) {
        const struct particle incoming = ((const struct particle *)in)[i];
        struct particle *particle = (struct particle *)buf + i;
        particle->kind = incoming.kind;
        particle->mass = incoming.mass - particle->mass;
        particle->id = incoming.id;
    }
}

static MPI_Datatype particle_type(void)
{
    const MPI_Aint places[] = {offsetof(struct particle, kind), offsetof(struct particle, mass),
                               offsetof(struct particle, id)};
    MPI_Datatype members = MPI_DATATYPE_NULL, type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(3, (const int[]){1, 1, 1}, places,
                           (const MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &members);
    MPI_Type_create_resized(members, 0, sizeof(struct particle), &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&members);
    return type;
}

static void mixed_structs_take_replace_and_user_ops(void)
{
    enum { COUNT = 5001 };
    static struct particle out[COUNT], buf[COUNT];
    MPI_Datatype type = particle_type();
    MPI_Op ops[2] = {MPI_REPLACE};
    MPI_Op_create(particles_merge, false, &ops[1]);
    for (int merges = 0; merges < 2; merges++) {
        for (int i = 0; i < COUNT; i++) {
            out[i] = (struct particle){3.0 * i, -1, (short)i, (char)(i % 100)};
            buf[i] = (struct particle){i, i, -1, 'x'};
        }
        EXPECT_OK(ring_exchange(out, COUNT, type, buf, COUNT, type, ops[merges]));
        int wrong = 0;
        for (int i = 0; i < COUNT; i++)
            wrong += buf[i].kind != i % 100 || buf[i].mass != (3.0 - merges) * i ||
                     buf[i].id != i || buf[i].unsent != i;
        EXPECT_EQ(wrong, 0);
    }
    MPI_Op_free(&ops[1]);
    MPI_Type_free(&type);
}

/* MPI_SHORT_INT has a hole between its members. */
static void pairs_with_holes_work_inside_derived_types(void)
{
    enum { COUNT = 600 };
    static struct {
        short value, hole;
        int index;
    } out[COUNT], actual[COUNT], expected[COUNT];
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(COUNT / 3, 2, 3, MPI_SHORT_INT, &type);
    MPI_Type_commit(&type);
    struct rng rng = rng_stream(0);
    for (int stores = 0; stores < 2; stores++) {
        rng_fill(&rng, out, sizeof out);
        rng_fill(&rng, actual, sizeof actual);
        memcpy(expected, actual, sizeof actual);
        for (int i = 0; i < COUNT; i++) {
            out[i].value = (short)(out[i].value + (out[i].value == actual[i].value));
            if (i % 3 < 2 && (stores || out[i].value > actual[i].value)) {
                expected[i].value = out[i].value;
                expected[i].index = out[i].index;
            }
        }
        EXPECT_OK(ring_exchange(out, 1, type, actual, 1, type, stores ? MPI_REPLACE : MPI_MAXLOC));
        EXPECT_BYTES(actual, expected, sizeof actual);
    }
    MPI_Type_free(&type);
}

static void empty_types_change_nothing(void)
{
    int out = 1, buf = 2;
    MPI_Datatype empty = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    EXPECT_OK(ring_exchange(&out, 5, empty, &buf, 5, empty, MPI_SUM));
    EXPECT_OK(ring_exchange(&out, 5, empty, &buf, 1, MPI_INT, MPI_SUM));
    EXPECT_EQ(buf, 2);
    MPI_Type_free(&empty);
}

static void predefined_ops_go_to_mpi_only_on_request(void)
{
    const char *kernels = getenv("ACCRUE_KERNELS");
    const int64_t before = harness_stat("reduce_local_calls");
    trial_run(0, VECTOR, INDEXED, 1, STORES);
    EXPECT_EQ(harness_stat("reduce_local_calls"), before);
    trial_run(0, VECTOR, INDEXED, 1, ADDS);
    EXPECT_EQ(harness_stat("reduce_local_calls") > before, kernels && strcmp(kernels, "mpi") == 0);
}

HARNESS_MAIN("1 shm, 2 shm, 2 shm tiny chaos, 2 tcp, 2 streamed, 2 staged, "
             "2 shm ACCRUE_KERNELS=mpi ACCRUE_CHUNK_SIZE=1001",
             TEST(every_constructor_meets_every_other),
             TEST(random_nested_types_follow_their_type_maps),
             TEST(types_may_be_freed_while_pending), TEST(absolute_addresses_work_from_mpi_bottom),
             TEST(small_and_negative_extents_transpose),
             TEST(mixed_structs_take_replace_and_user_ops),
             TEST(pairs_with_holes_work_inside_derived_types), TEST(empty_types_change_nothing),
             TEST(predefined_ops_go_to_mpi_only_on_request))
