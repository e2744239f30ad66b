/* Every predefined op on every predefined type gives a scalar loop's bits, or is refused. */
#include "oracle.h"
#include "ring.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINE = 64, ROOM = 48 * 1024 };

static _Alignas(LINE) char incoming[ROOM], actual[ROOM], expected[ROOM];

/* `count` values, `stride` values apart in blocks of `width`, starting `shift` bytes into a line.
 */
struct placing {
    int count, width, stride, shift;
};

static void check(struct rng *rng, const struct predefined *type, enum operation operation,
                  struct placing placing)
{
    const struct scalar *scalar = type->scalar;
    const int blocks = placing.count / placing.width, size = (int)scalar->size;
    const int start = LINE + placing.shift, room = start + blocks * placing.stride * size + LINE;
    char *in = incoming + rng_between(rng, 0, LINE - 1);
    harness_note("%s on %d of %s, %d in every %d, shifted %d", operation_name(operation),
                 placing.count, type->name, placing.width, placing.stride, placing.shift);
    memset(actual, 0x5a, room);
    memset(expected, 0x5a, room);
    for (int i = 0; i < placing.count; i++) {
        const int at = start + (i / placing.width * placing.stride + i % placing.width) * size;
        scalar->pick(rng, in + i * size);
        scalar->pick(rng, actual + at);
        memcpy(expected + at, actual + at, size);
        scalar->combine(operation, in + i * size, expected + at);
        scalar->tidy(expected + at);
    }
    const bool strided = placing.stride != placing.width;
    MPI_Datatype layout = type->type;
    if (strided) {
        MPI_Type_vector(blocks, placing.width, placing.stride, type->type, &layout);
        MPI_Type_commit(&layout);
    }
    EXPECT_OK(ring_exchange(in, placing.count, type->type, actual + start,
                            strided ? 1 : placing.count, layout, operation_handle(operation)));
    if (strided)
        MPI_Type_free(&layout);
    for (int i = 0; i < placing.count; i++)
        scalar->tidy(actual + start +
                     (i / placing.width * placing.stride + i % placing.width) * size);
    if (!harness_failed())
        EXPECT_BYTES(actual, expected, room);
}

typedef void pair_check(struct rng *rng, const struct predefined *type, enum operation operation);

static bool is_first_of_its_kind(const struct predefined types[], int index,
                                 enum operation operation)
{
    for (int i = 0; i < index; i++)
        if (types[i].scalar == types[index].scalar && types[i].operations >> operation & 1)
            return false;
    return true;
}

/* If `distinct`, leaves out types that are the same in C as an earlier one. */
static void for_each_legal_pair(pair_check *check_pair, bool distinct)
{
    struct predefined types[PREDEFINED_MAX];
    struct rng rng = rng_stream(0);
    const int count = predefined_list(types);
    for (int i = 0; i < count; i++)
        for (enum operation operation = 0; operation < OPERATIONS; operation++)
            if (types[i].operations >> operation & 1 &&
                (!distinct || is_first_of_its_kind(types, i, operation)))
                check_pair(&rng, &types[i], operation);
}

static void check_extremes(struct rng *rng, const struct predefined *type, enum operation operation)
{
    check(rng, type, operation, (struct placing){harness.tiny ? 101 : 701, 1, 1, 0});
}

static void extreme_values_give_a_scalar_loops_bits(void)
{
    for_each_legal_pair(check_extremes, false);
}

/* The route does not change the kernels, so where messages cost more a sample of cases will do. */
static int case_step(void)
{
    return harness.size == 1 ? 1 : 7;
}

/* Long blocks start with a few values that bring them to the start of a line. */
static void check_lengths(struct rng *rng, const struct predefined *type, enum operation operation)
{
    for (int count = 0; count <= 130; count += case_step() * case_step())
        for (int shift = count % 16; shift < LINE; shift += 16)
            check(rng, type, operation, (struct placing){count, 1, 1, shift});
    for (int shift = 0; shift < LINE; shift += case_step() * case_step()) {
        const int count = (int)(rng_between(rng, 1100, 1300) / (int64_t)type->scalar->size);
        check(rng, type, operation, (struct placing){count, 1, 1, shift});
    }
}

static void body_and_tail_agree_at_every_length_and_alignment(void)
{
    for_each_legal_pair(check_lengths, true);
}

static void check_widths(struct rng *rng, const struct predefined *type, enum operation operation)
{
    for (int width = 1; width <= 9; width++)
        for (int blocks = 9; blocks >= 3; blocks -= case_step())
            check(rng, type, operation, (struct placing){blocks * width, width, width + 2, 0});
}

static void strided_blocks_of_every_width_are_exact(void)
{
    for_each_legal_pair(check_widths, true);
}

/* The oracle takes all NaNs as alike, so here the same operands meet at every position. */
static void check_one_result(MPI_Datatype type, int size, MPI_Op op, const void *in,
                             const void *buf)
{
    enum { COUNT = 335 };
    for (int i = 0; i < COUNT; i++) {
        memcpy(incoming + i * size, in, size);
        memcpy(actual + (i + 1) * size, buf, size);
    }
    EXPECT_OK(ring_exchange(incoming, COUNT, type, actual + size, COUNT, type, op));
    EXPECT_BYTES(actual + size, actual + 2 * size, (COUNT - 1) * size);
}

static void nans_and_zeros_give_the_same_bits_everywhere(void)
{
    const double doubles[] = {nan("1"), -nan("2"), 0.0,      -0.0,
                              INFINITY, 1.0 / 3,   -1.0 / 7, nan("3")};
    const float floats[] = {nanf("1"), -nanf("2"), 0.0F,      -0.0F,
                            INFINITY,  1.0F / 3,   -1.0F / 7, nanf("3")};
    for (enum operation operation = SUM; operation <= MIN; operation++) {
        MPI_Op op = operation_handle(operation);
        for (int i = 0; i < LENGTH_OF(doubles) - 1; i++) {
            for (int j = 0; j < LENGTH_OF(doubles) - 1; j++) {
                harness_note("%s of %g and %g", operation_name(operation), doubles[i], doubles[j]);
                check_one_result(MPI_DOUBLE, sizeof(double), op, &doubles[i], &doubles[j]);
                check_one_result(MPI_FLOAT, sizeof(float), op, &floats[i], &floats[j]);
                if (operation > PROD)
                    continue;
                check_one_result(MPI_C_DOUBLE_COMPLEX, 2 * sizeof(double), op, &doubles[i],
                                 &doubles[j]);
                check_one_result(MPI_C_FLOAT_COMPLEX, 2 * sizeof(float), op, &floats[i],
                                 &floats[j]);
            }
        }
    }
}

static int receive_nothing(MPI_Datatype type, MPI_Op op)
{
    return MPIX_Recv_accumulate(actual, 1, type, op, MPI_PROC_NULL, 0, harness_comm(),
                                MPI_STATUS_IGNORE);
}

static void illegal_pairs_are_refused(void)
{
    struct predefined types[PREDEFINED_MAX];
    const int count = predefined_list(types);
    for (int i = 0; i < count; i++) {
        harness_note("%s", types[i].name);
        for (enum operation operation = 0; operation < OPERATIONS; operation++)
            if (!(types[i].operations >> operation & 1))
                EXPECT_ERROR(receive_nothing(types[i].type, operation_handle(operation)),
                             MPI_ERR_OP, operation_name(operation));
        EXPECT_OK(receive_nothing(types[i].type, MPI_REPLACE));
    }
    EXPECT_ERROR(receive_nothing(MPI_INT, MPI_NO_OP), MPI_ERR_OP, "MPI_NO_OP");
    EXPECT_ERROR(receive_nothing(MPI_INT, MPI_OP_NULL), MPI_ERR_OP, "MPI_OP_NULL");
}

static void unusable_types_are_refused(void)
{
    MPI_Datatype mixed = MPI_DATATYPE_NULL;
    EXPECT_ERROR(receive_nothing(MPI_DATATYPE_NULL, MPI_SUM), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    MPI_Type_create_struct(2, (const int[]){1, 1}, (const MPI_Aint[]){0, 8},
                           (const MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &mixed);
    /* An MPI built without argument checks cannot tell. */
    if (MPI_Pack(actual, 0, mixed, expected, 1, &(int){0}, harness_comm()) != MPI_SUCCESS)
        EXPECT_ERROR(receive_nothing(mixed, MPI_REPLACE), MPI_ERR_TYPE, "committed");
    MPI_Type_commit(&mixed);
    EXPECT_ERROR(receive_nothing(mixed, MPI_SUM), MPI_ERR_TYPE, "one predefined type");
    EXPECT_OK(receive_nothing(mixed, MPI_REPLACE));
    MPI_Type_free(&mixed);
}

HARNESS_MAIN("1 shm ACCRUE_KERNELS=base, 1 shm ACCRUE_KERNELS=avx2, 1 shm ACCRUE_KERNELS=avx512, "
             "2 streamed, 2 staged, 2 shm tiny chaos, 2 tcp",
             TEST(extreme_values_give_a_scalar_loops_bits),
             TEST(body_and_tail_agree_at_every_length_and_alignment),
             TEST(strided_blocks_of_every_width_are_exact),
             TEST(nans_and_zeros_give_the_same_bits_everywhere), TEST(illegal_pairs_are_refused),
             TEST(unusable_types_are_refused))
