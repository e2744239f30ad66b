/* Records from the inside: where an origin cuts them, and the target's own checks. */
#include "data/kernel.h"
#include "fixture.h"
#include "host/host.h"
#include "rma/link.h"
#include "rma/window.h"
#include "util/lock.h"

#include <string.h>

enum { VALUES = 8, GUARD = 4, BYTES = VALUES * sizeof(int64_t) };

struct sample {
    struct record record;
    struct repeat repeat;
    int indices[2];
    int missing; /* bytes cut off the packet's end */
    uint32_t reply;
};

static int64_t append(char *packet, int64_t used, const void *fields, size_t bytes)
{
    memcpy(packet + used, fields, bytes);
    return used + (int64_t)bytes;
}

/* Applies a record whose data is two ones, from an odd address. Gives the sum of the window, or -1
   if the record was refused, in which case nothing may have changed. */
static int64_t sample_apply(struct sample sample)
{
    int64_t memory[GUARD + VALUES + GUARD] = {0};
    const int64_t zeros[LENGTH_OF(memory)] = {0}, ones[] = {1, 1};
    char packet[128];
    kernels_load();
    if (sample.record.code == 0)
        sample.record.code = (uint16_t)kernel_code(VALUE_I64, OP_SUM);
    int64_t used = append(packet, 1, &sample.record, sizeof sample.record);
    if (sample.record.form == RECORD_STRIDED || sample.record.form == RECORD_INDEXED)
        used = append(packet, used, &sample.repeat, sizeof sample.repeat);
    if (sample.record.form == RECORD_INDEXED)
        used = append(packet, used, sample.indices, sizeof sample.indices);
    used = append(packet, used, ones, sizeof ones);

    const struct part target = {.memory = {.base = (char *)&memory[GUARD], .bytes = BYTES}};
    const struct header header = {.handle = sample.reply};
    char reply[BYTES];
    if (!part_apply_packet(&target, &header, packet + 1, used - 1 - sample.missing, reply)) {
        EXPECT_BYTES(memory, zeros, sizeof memory);
        return -1;
    }
    int64_t sum = 0;
    for (int i = 0; i < VALUES; i++)
        sum += memory[GUARD + i];
    return sum;
}

static struct sample block(int64_t offset, uint32_t bytes, int code)
{
    return (struct sample){.record = {offset, bytes, (uint16_t)code, RECORD_BLOCK}};
}

static struct sample strided(int64_t offset, int64_t stride, int64_t count)
{
    return (struct sample){.record = {offset, 8, 0, RECORD_STRIDED}, .repeat = {stride, count}};
}

static struct sample indexed(int64_t stride, int first, int second)
{
    return (struct sample){{0, 8, 0, RECORD_INDEXED}, {stride, 2}, {first, second}, 0, 0};
}

static void records_at_the_very_edges_are_applied(void)
{
    EXPECT_EQ(sample_apply(block(0, 16, 0)), 2);
    EXPECT_EQ(sample_apply(block(BYTES - 16, 16, 0)), 2);
    EXPECT_EQ(sample_apply(strided(0, BYTES - 8, 2)), 2);
    EXPECT_EQ(sample_apply(strided(BYTES - 8, 8 - (int)BYTES, 2)), 2);
    EXPECT_EQ(sample_apply(indexed(8, VALUES - 1, 0)), 2);
}

static void records_outside_the_window_are_refused(void)
{
    EXPECT_EQ(sample_apply(block(-1, 16, 0)), -1);
    EXPECT_EQ(sample_apply(block(BYTES - 15, 16, 0)), -1);
    EXPECT_EQ(sample_apply(block(INT64_MAX - 4, 16, 0)), -1);
    EXPECT_EQ(sample_apply(strided(0, BYTES - 7, 2)), -1);
    EXPECT_EQ(sample_apply(strided(0, -1, 2)), -1);
    EXPECT_EQ(sample_apply(strided(8, INT64_MAX, 2)), -1);
    EXPECT_EQ(sample_apply(indexed(8, 0, VALUES)), -1);
    EXPECT_EQ(sample_apply(indexed(8, 0, -1)), -1);
    EXPECT_EQ(sample_apply(indexed((int64_t)1 << 62, 0, 4)), -1);

    struct sample pair = block(BYTES - 6, 6, kernel_code(VALUE_SHORT_INT, OP_MAXLOC));
    pair.missing = 10; /* its six bytes fit, but not with the hole between them */
    EXPECT_EQ(sample_apply(pair), -1);
}

static void malformed_records_are_refused(void)
{
    EXPECT_EQ(sample_apply(block(0, 12, 0)), -1);
    EXPECT_EQ(sample_apply(block(0, 16, KERNEL_CODES)), -1);
    EXPECT_EQ(sample_apply(block(0, 16, kernel_code(VALUE_DOUBLE, OP_BXOR))), -1);
    EXPECT_EQ(sample_apply(strided(0, 0, -2)), -1);
    EXPECT_EQ(sample_apply(strided(0, 0, (int64_t)1 << 61)), -1);
    struct sample sample = strided(0, 8, 2);
    sample.record.form = RECORD_WORD + 1;
    EXPECT_EQ(sample_apply(sample), -1);
    sample = block(0, 16, 0);
    sample.record.form = RECORD_BLOCK | RECORD_FETCHES;
    sample.reply = 15;
    EXPECT_EQ(sample_apply(sample), -1);
    sample.reply = 16;
    EXPECT_EQ(sample_apply(sample), 2);
    sample = block(0, 8, 0);
    sample.record.form = RECORD_WORD; /* of which this part has none */
    EXPECT_EQ(sample_apply(sample), -1);
    sample.record.form = RECORD_SWAP; /* with nowhere to put the old value */
    EXPECT_EQ(sample_apply(sample), -1);
    sample = indexed(8, 0, 1);
    for (sample.missing = 1; sample.missing < 16 + 16 + 8 + 16; sample.missing++)
        EXPECT_EQ(sample_apply(sample), -1);
}

/* MPI_REPLACE copies bytes, so only the origin can keep an element in one packet. */
static void expect_cuts_between_elements(MPI_Datatype type)
{
    static char origin[4096], records[4096];
    struct view view = {.base = origin, .count = 100};
    struct shape levels[BOX_AXES];
    if (!EXPECT_OK(lifetime_begin()) || !EXPECT_OK(layout_get(type, "type", &view.layout)))
        return;
    struct update whole = {.origin = &view,
                           .bytes = view_bytes(&view),
                           .grain = update_grain(view.layout),
                           .is_mixed = !view.layout->basic};
    update_set_shape(&whole, view_shape(&view, view.layout->shape, levels));
    const int64_t least = update_least_room(&whole);
    for (int64_t room = least; room < least + 200; room++) {
        for (struct update update = whole; update_left(&update) > 0;)
            if (!EXPECT_BETWEEN(update_encode(&update, records, (struct room){room, 0}), 1, room) ||
                !EXPECT_EQ(update.done % view.layout->size, 0))
                break;
    }
    layout_release(view.layout);
}

static void packets_end_between_elements(void)
{
    const int lengths[] = {1, 1, 3};
    const MPI_Aint places[] = {0, 8, 20};
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT};
    MPI_Datatype mixed;
    MPI_Type_create_struct(3, lengths, places, members, &mixed);
    MPI_Type_commit(&mixed);
    expect_cuts_between_elements(mixed);
    expect_cuts_between_elements(MPI_C_DOUBLE_COMPLEX);
    expect_cuts_between_elements(MPI_DOUBLE_INT);
    expect_cuts_between_elements(MPI_SHORT_INT);
    MPI_Type_free(&mixed);
}

/* Rank 1's window shrinks behind rank 0's back. The two give each other up, so this comes last. */
static void a_refused_update_fails_both_sides(void)
{
    struct fixture f = fixture_of_values(2);
    struct window *window = NULL;
    if (harness.rank == 1 && EXPECT_OK(window_find(f.win, &window))) {
        lock_acquire();
        window->part.memory.bytes = sizeof(int64_t);
        lock_release();
    }
    harness_barrier();
    if (harness.rank == 0) {
        value_add(1, 1, 1, f.win);
        EXPECT_ERROR(Accrue_Win_flush(1, f.win), MPI_ERR_OTHER, "rank 1");
    } else {
        EXPECT_ERROR(Accrue_Win_wait_notify(0, 1, f.win), MPI_ERR_OTHER, "rank 0");
    }
    EXPECT_ERROR(Accrue_Win_detach(f.win), MPI_ERR_OTHER, "one-sided packet");
    values_expect(f.values, 2, 0, 0);
    fixture_free(&f);
}

HARNESS_MAIN("2 shm, 2 tcp windows", TEST(records_at_the_very_edges_are_applied),
             TEST(records_outside_the_window_are_refused), TEST(malformed_records_are_refused),
             TEST(packets_end_between_elements), TEST(a_refused_update_fails_both_sides))
