/* What blocking exchanges give, in the cases where halo codes are known to go wrong. */
#include "halo/ring.h"
#include "halo/trial.h"

#include <stdlib.h>
#include <string.h>

static void bytes_take_the_intended_transport(void)
{
    struct ring ring = ring_create(1000, harness_comm());
    const char *stat = harness_transport_stat(ring.previous);
    const int64_t before = harness_stat(stat);
    const int64_t messages = harness_stat("eager_messages") + harness_stat("rendezvous_messages");
    harness_barrier();
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 1, 0);
    EXPECT_BETWEEN(harness_stat(stat) - before, 8000, 16000);
    EXPECT_EQ(harness_stat("eager_messages") + harness_stat("rendezvous_messages") - messages,
              harness.size > 1);
    ring_free(&ring);
}

/* Only in this order does the 1 vanish. */
static void order_of_arrival_does_not_show(void)
{
    const double gifts[] = {1e16, 1, -1e16};
    const int offsets[] = {0, 1, 2, 3}, zeros[] = {0, 0, 0};
    int sources[3], mine[3], nmine = 0;
    for (int k = 0; k < 3; k++) {
        sources[k] = (k + 1) % harness.size;
        if (sources[k] == harness.rank)
            mine[nmine++] = k;
    }
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create(nmine, zeros, offsets, mine, harness.rank == 0 ? 3 : 0, sources,
                                 offsets, zeros, MPI_INFO_NULL, harness_comm(), &halo));
    struct rng rng = rng_stream((uint64_t)harness.rank);
    for (int round = 0; round < 30; round++) {
        double total = 0;
        harness_barrier();
        harness_sleep(harness.rank > 0 ? 1e-4 * (double)rng_between(&rng, 0, 10) : 0);
        EXPECT_OK(Accrue_Halo_accumulate(gifts, &total, MPI_DOUBLE, MPI_SUM, halo));
        EXPECT(total == 0);
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
}

/* Entries i and i + 40 of all ranks are copies of one point; so, on this rank alone, are those from
   80 on in twos, threes, fours and fives. Ghosts are the same entries, owned by the first copy. */
static int64_t width_id(int i)
{
    const int copies = i / 60 + 1;
    return i < 80 ? i % 40 : 1000 * (harness.rank + 1) + 100 * copies + i % 60 / copies;
}

static void floats_add_up_at_every_width(void)
{
    enum { COUNT = 300, WIDEST = 17 };
    static float values[COUNT * WIDEST];
    int64_t ids[COUNT];
    int owned[COUNT];
    for (int i = 0; i < COUNT; i++)
        ids[i] = width_id(i), owned[i] = ACCRUE_ANY_OWNER;
    Accrue_Halo halos[2];
    EXPECT_OK(Accrue_Halo_create_shared(COUNT, ids, MPI_INFO_NULL, harness_comm(), &halos[0]));
    EXPECT_OK(
        Accrue_Halo_create_owned(COUNT, ids, owned, MPI_INFO_NULL, harness_comm(), &halos[1]));
    for (int round = 0; round < 2 * WIDEST; round++) {
        const int width = 1 + round / 2;
        MPI_Datatype entry;
        EXPECT_OK(MPI_Type_contiguous(width, MPI_FLOAT, &entry));
        EXPECT_OK(MPI_Type_commit(&entry));
        for (int at = 0; at < COUNT * width; at++)
            values[at] = (float)at;
        EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, entry, MPI_SUM, halos[round % 2]));
        if (round % 2)
            EXPECT_OK(Accrue_Halo_update(MPI_IN_PLACE, values, entry, halos[1]));
        for (int at = 0, wrong = 0; at < COUNT * width && !wrong; at++) {
            int sum = 0;
            for (int i = 0; i < COUNT; i++)
                sum += ids[i] == ids[at / width] ? i * width + at % width : 0;
            wrong = !EXPECT_EQ((int)values[at], at < 80 * width ? sum * harness.size : sum);
        }
        EXPECT_OK(MPI_Type_free(&entry));
    }
    EXPECT_OK(Accrue_Halo_free(&halos[0]));
    EXPECT_OK(Accrue_Halo_free(&halos[1]));
}

enum { SIDE = 12, GUARD = 2 };

/* Each point of a periodic cube gives to all within GUARD of it. Slabs may be thinner than that. */
static void a_periodic_problem_gives_the_serial_answer(void)
{
    const int first = SIDE * harness.rank / harness.size;
    const int slab = SIDE * (harness.rank + 1) / harness.size - first, wide = SIDE + 2 * GUARD;
    const int start[] = {first - GUARD, -GUARD, -GUARD}, sizes[] = {slab + 2 * GUARD, wide, wide};
    const int periods[] = {SIDE, SIDE, SIDE}, reach = 2 * GUARD + 1;
    int *cells = harness_alloc((size_t)sizes[0] * wide * wide * sizeof *cells);
    for (int point = 0; point < slab * SIDE * SIDE; point++)
        for (int near = 0; near < reach * reach * reach; near++) {
            const int x = point / SIDE / SIDE + near / reach / reach;
            const int y = point / SIDE % SIDE + near / reach % reach;
            const int z = point % SIDE + near % reach;
            cells[(x * wide + y) * wide + z] += 1 + (first + point / SIDE / SIDE == 0);
        }
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_grid(3, start, sizes, periods, MPI_ORDER_C, MPI_INFO_NULL,
                                      harness_comm(), &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, cells, MPI_INT, MPI_SUM, halo));
    for (int i = 0; i < sizes[0] * wide * wide && !harness_failed(); i++) {
        const int x = (start[0] + i / wide / wide + SIDE) % SIDE;
        EXPECT_EQ(cells[i], (int64_t)reach * reach * (reach + (x <= GUARD || x >= SIDE - GUARD)));
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
    free(cells);
}

/* Frees the problem. */
static void problem_try_every_fold(struct problem *problem, int width)
{
    Accrue_Halo halo = problem_create_halo(problem);
    struct rng rng = rng_stream(0);
    for (int fold = 0; fold < FOLDS; fold++) {
        struct trial trial = trial_plain(problem, &rng, (enum fold)fold, width);
        trial_start(&trial, halo, true);
        trial_finish(&trial);
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
    problem_free(problem);
}

/* Faces long enough to stream, where each side changes what it has only just sent. */
static void long_faces_are_folded_as_they_stream(void)
{
    struct problem *problem = harness_alloc(sizeof *problem);
    const int across = harness.tiny || harness.size > 3 ? 20 : 60;
    *problem = (struct problem){BY_GRID, 3, .periods = {6 * harness.size, across, across}};
    for (int rank = 0; rank < harness.size; rank++)
        problem->shares[rank] = (struct share){.start = {6 * rank - 1, -1, -1},
                                               .sizes = {8, across + 2, across + 2},
                                               .order = MPI_ORDER_C};
    problem_number_grid(problem);
    problem_try_every_fold(problem, 6);
}

enum overlap { INTERLEAVED, SAME, SAME_WITH_A_REPEAT, SAME_AS_BOTH, REVERSED, OVERLAPS };

/* Two lists each way around a ring, whose bounds all overlap. */
static void share_fill_overlapping(struct share *share, int rank, enum overlap overlap, int count)
{
    const int next = (rank + 1) % harness.size, previous = (rank + harness.size - 1) % harness.size;
    share->nentries = 4 * count;
    for (int side = SENDS; side <= RECEIVES; side++) {
        int *indices = harness_alloc(2 * (size_t)count * sizeof *indices);
        share->lists[side] = (struct lists){
            2, {side ? previous : next, side ? next : previous}, {0, count, 2 * count}, indices};
        for (int i = 0; i < 2 * count; i++) {
            const int place = overlap == REVERSED && side ? count - 1 - i % count : i % count;
            indices[i] = 4 * place + (overlap == SAME_AS_BOTH ? 0 : i / count) +
                         (overlap == INTERLEAVED ? 2 * side : 0);
        }
        if (overlap == SAME_WITH_A_REPEAT)
            indices[count - 1] = indices[0];
    }
}

/* Lists are looked at more closely once they have been used, and again after they change. */
static void lists_that_overlap_send_the_values_on_entry(void)
{
    const int count = harness.tiny || harness.size > 3 ? 600 : 20000;
    struct rng rng = rng_stream(0);
    Accrue_Halo halo = ACCRUE_HALO_NULL;
    for (int overlap = 0; overlap < OVERLAPS; overlap++) {
        struct problem *problem = harness_alloc(sizeof *problem);
        for (int rank = 0; rank < harness.size; rank++)
            share_fill_overlapping(&problem->shares[rank], rank, (enum overlap)overlap, count);
        if (halo == ACCRUE_HALO_NULL)
            halo = problem_create_halo(problem);
        else
            problem_set_lists(problem, halo, &rng);
        for (int run = 0; run < 4; run++) {
            harness_note("overlap %d, run %d", overlap, run);
            struct trial trial = trial_plain(problem, &rng, FOLD_SUM, 3);
            trial_start(&trial, halo, true);
            trial_finish(&trial);
        }
        problem_free(problem);
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
}

/* Rows of 8, in 4s that overlap the next 4: a box that names most of its entries several times. */
static void a_box_that_overlaps_itself_is_reduced_in_list_order(void)
{
    enum { COUNT = 12 * 4 * 8 };
    struct problem *problem = harness_alloc(sizeof *problem);
    for (int rank = 0; rank < harness.size; rank++)
        for (int side = SENDS; side <= RECEIVES; side++) {
            const int peer = (rank + (side == SENDS ? 1 : harness.size - 1)) % harness.size;
            int *indices = harness_alloc(COUNT * sizeof *indices);
            for (int i = 0; i < COUNT; i++)
                indices[i] = side == SENDS ? COUNT + i : 16 * (i / 32 + i / 8 % 4) + i % 8;
            problem->shares[rank].lists[side] = (struct lists){1, {peer}, {0, COUNT}, indices};
            problem->shares[rank].nentries = 2 * COUNT;
        }
    problem_try_every_fold(problem, 1);
}

/* Associative, but not commutative: it joins strings of hexadecimal digits. */
// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function's signature
static void digits_append(void *incoming, void *held, int *count, MPI_Datatype *type)
{
    (void)type;
    const uint64_t *in = incoming;
    uint64_t *inout = held;
    for (int i = 0; i < *count; i++) {
        uint64_t left = in[i];
        for (uint64_t rest = inout[i]; rest > 0; rest >>= 4)
            left <<= 4;
        inout[i] |= left;
    }
}

static void ranks_are_folded_as_mpi_allreduce_orders_them(void)
{
    const int64_t id = 0;
    uint64_t by_halo = (uint64_t)harness.rank + 1, expected = 0;
    for (int rank = 0; rank < harness.size; rank++)
        expected = expected << 4 | ((uint64_t)rank + 1);
    MPI_Op op;
    Accrue_Halo halo;
    EXPECT_OK(MPI_Op_create(digits_append, 0, &op));
    EXPECT_OK(Accrue_Halo_create_shared(1, &id, MPI_INFO_NULL, MPI_COMM_WORLD, &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, &by_halo, MPI_UINT64_T, op, halo));
    EXPECT_EQ(by_halo, expected);
    EXPECT_OK(Accrue_Halo_free(&halo));
    EXPECT_OK(MPI_Op_free(&op));
}

/* The slow axis could be folded first, but the fast one has too many copies to be. */
static void a_grid_keeps_its_operands_in_index_order(void)
{
    const int start[] = {0, 0}, sizes[] = {3, 5}, periods[] = {2, 2};
    uint64_t values[15];
    for (int i = 0; i < LENGTH_OF(values); i++)
        values[i] = (uint64_t)i + 1;
    MPI_Op op;
    Accrue_Halo halo;
    EXPECT_OK(MPI_Op_create(digits_append, 0, &op));
    EXPECT_OK(Accrue_Halo_create_grid(2, start, sizes, periods, MPI_ORDER_C, MPI_INFO_NULL,
                                      MPI_COMM_SELF, &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_UINT64_T, op, halo));
    EXPECT(values[0] == 0x135bdf && values[13] == 0x24ce);
    EXPECT_OK(Accrue_Halo_free(&halo));
    EXPECT_OK(MPI_Op_free(&op));
}

static void id_zero_is_shared_and_negative_ids_are_not(void)
{
    const int64_t ids[] = {0, -1, INT64_MAX, -1, INT64_MIN, 0, harness.rank + 1};
    int values[] = {1, 2, 3, 4, 5, 6, 7};
    const int n = harness.size, expected[] = {7 * n, 2, 3 * n, 4, 5, 7 * n, 7};
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_shared(7, ids, MPI_INFO_NULL, harness_comm(), &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_INT, MPI_SUM, halo));
    EXPECT_BYTES(values, expected, sizeof values);
    EXPECT_OK(Accrue_Halo_free(&halo));
}

/* The maximum of 0 and -0, or a sum of two NaNs, can depend on which operand is which. */
static void copies_agree_on_zeros_and_nans(void)
{
    const int64_t ids[] = {harness.rank / 2 * 2L, harness.rank / 2 * 2L + 1};
    MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_shared(2, ids, MPI_INFO_NULL, harness_comm(), &halo));
    for (int i = 0; i < LENGTH_OF(ops); i++) {
        const uint64_t odd = (uint64_t)harness.rank % 2;
        uint64_t bits[] = {odd << 63, UINT64_C(0x7ff8000000000001) + odd}, all[MODEL_RANKS][2];
        EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, bits, MPI_DOUBLE, ops[i], halo));
        EXPECT_OK(MPI_Allgather(bits, 2, MPI_UINT64_T, all, 2, MPI_UINT64_T, MPI_COMM_WORLD));
        EXPECT_BYTES(bits, all[harness.rank - (int)odd], sizeof bits);
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
}

static void grids_reach_the_ends_of_int(void)
{
    const int start[] = {INT32_MAX - 1, INT32_MIN}, sizes[] = {3, 2}, periods[] = {INT32_MAX, 0};
    int values[] = {1, 1, 1, 1, 1, 1};
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_grid(2, start, sizes, periods, MPI_ORDER_FORTRAN, MPI_INFO_NULL,
                                      harness_comm(), &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_INT, MPI_SUM, halo));
    for (int i = 0; i < LENGTH_OF(values); i++)
        EXPECT_EQ(values[i], harness.size);
    EXPECT_OK(Accrue_Halo_free(&halo));
}

static void empty_ranks_need_no_arrays(void)
{
    const int zeros[] = {0, 0};
    MPI_Comm comm = harness_comm();
    Accrue_Halo halos[4];
    EXPECT_OK(Accrue_Halo_create(0, NULL, NULL, NULL, 0, NULL, NULL, NULL, MPI_INFO_NULL, comm,
                                 &halos[0]));
    EXPECT_OK(Accrue_Halo_create_ghosts(0, NULL, NULL, NULL, MPI_INFO_NULL, comm, &halos[1]));
    EXPECT_OK(Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, comm, &halos[2]));
    EXPECT_OK(Accrue_Halo_create_grid(2, zeros, zeros, zeros, MPI_ORDER_C, MPI_INFO_NULL, comm,
                                      &halos[3]));
    EXPECT_OK(Accrue_Halo_set_lists(NULL, NULL, NULL, NULL, halos[0]));
    EXPECT_OK(Accrue_Halo_update(NULL, NULL, MPI_DOUBLE, halos[1]));
    for (int i = 0; i < LENGTH_OF(halos); i++) {
        void *fields[] = {NULL, NULL};
        Accrue_Request request;
        EXPECT_OK(Accrue_Halo_accumulate(NULL, NULL, MPI_DOUBLE, MPI_SUM, halos[i]));
        EXPECT_OK(Accrue_Halo_accumulate_fields(0, NULL, MPI_DOUBLE, MPI_SUM, halos[i]));
        EXPECT_OK(Accrue_Halo_iaccumulate_fields(2, fields, MPI_INT, MPI_SUM, halos[i], &request));
        EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
        EXPECT_OK(Accrue_Halo_free(&halos[i]));
    }
}

static void an_entry_may_hold_addresses(void)
{
    struct ring ring = ring_create(5, harness_comm());
    const int one = 1;
    MPI_Aint address;
    MPI_Datatype entry;
    EXPECT_OK(MPI_Get_address(ring.values, &address));
    EXPECT_OK(MPI_Type_create_hindexed(1, &one, &address, MPI_DOUBLE, &entry));
    EXPECT_OK(MPI_Type_commit(&entry));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, MPI_BOTTOM, entry, MPI_SUM, ring.halo));
    ring_expect(&ring, 1, 0);
    EXPECT_OK(MPI_Type_free(&entry));
    ring_free(&ring);
}

enum { FAR_ENTRIES = 12 };
static MPI_Aint far_places[2];

// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function's signature
static void far_add(void *incoming, void *held, int *count, MPI_Datatype *type)
{
    (void)type;
    for (MPI_Aint i = 0; i < 2L * *count; i++) {
        const MPI_Aint place = far_places[i % 2] + i / 2 * 8;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the bases may be MPI_BOTTOM
        *(double *)((MPI_Aint)held + place) += *(const double *)((MPI_Aint)incoming + place);
    }
}

/* Every third entry has an id, and each id has two copies on each rank. */
static void far_entries_sum(double *first, double *second, MPI_Op op, bool blocking)
{
    int64_t ids[FAR_ENTRIES];
    MPI_Datatype pair, entry;
    Accrue_Halo halo;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    for (int i = 0; i < FAR_ENTRIES; i++)
        ids[i] = i % 3 ? -1 : i / 3 % 2;
    for (int i = 0; i < FAR_ENTRIES; i += 3)
        first[i] = i, second[i] = 100 + i;
    EXPECT_OK(MPI_Get_address(first, &far_places[0]));
    EXPECT_OK(MPI_Get_address(second, &far_places[1]));
    EXPECT_OK(MPI_Type_create_hindexed_block(2, 1, far_places, MPI_DOUBLE, &pair));
    EXPECT_OK(MPI_Type_create_resized(pair, far_places[0], 8, &entry));
    EXPECT_OK(MPI_Type_commit(&entry));
    EXPECT_OK(Accrue_Halo_create_shared(FAR_ENTRIES, ids, MPI_INFO_NULL, harness_comm(), &halo));
    EXPECT_OK(blocking
                  ? Accrue_Halo_accumulate(MPI_IN_PLACE, MPI_BOTTOM, entry, op, halo)
                  : Accrue_Halo_iaccumulate(MPI_IN_PLACE, MPI_BOTTOM, entry, op, halo, &request));
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < FAR_ENTRIES; i += 3) {
        EXPECT_EQ((int)first[i], harness.size * (2 * (i % 6) + 6));
        EXPECT_EQ((int)second[i], harness.size * (2 * (i % 6) + 206));
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
    EXPECT_OK(MPI_Type_free(&entry));
    EXPECT_OK(MPI_Type_free(&pair));
}

/* Its second value is the next double, or lies in a static array when the first is on the stack. */
static void an_entry_may_reach_past_its_extent(void)
{
    static double distant[FAR_ENTRIES];
    double values[FAR_ENTRIES];
    MPI_Op op;
    EXPECT_OK(MPI_Op_create(far_add, 1, &op));
    /* A sanitizer leaves no room to lay distant values out for a user op. */
    for (int i = 0; i < (harness.sanitized ? 6 : 8); i++)
        far_entries_sum(values, i & 2 ? distant : values + 1, i & 4 ? op : MPI_SUM, i & 1);
    EXPECT_OK(MPI_Op_free(&op));
}

/* In place, on one list that is both sent and received. The ints leave packets ending inside the
   values after them, whose shift carries from every byte to the next. */
static void shifted_values_are_read_before_they_are_replaced(void)
{
    enum { COUNT = 100001 };
    const int next = (harness.rank + 1) % harness.size,
              previous = (harness.rank + harness.size - 1) % harness.size;
    const int empty[] = {0, 0};
    const int64_t shift = 1;
    int *tags = harness_alloc(COUNT * sizeof *tags);
    int64_t *values = harness_alloc(COUNT * sizeof *values);
    const Accrue_Field fields[] = {{tags, MPI_INT, MPI_REPLACE, NULL},
                                   {values, MPI_INT64_T, MPI_REPLACE, &shift}};
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create(1, &next, empty, NULL, 1, &previous, empty, NULL, MPI_INFO_NULL,
                                 harness_comm(), &halo));
    EXPECT_OK(Accrue_Halo_set_send_list(0, COUNT, 0, NULL, halo));
    EXPECT_OK(Accrue_Halo_set_recv_list(0, COUNT, 0, NULL, halo));
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = -1;
        EXPECT_OK(Accrue_Halo_exchange(2, fields, ACCRUE_TO_OWNERS, halo));
        for (int i = 0; i < COUNT && EXPECT_EQ(values[i], 0);)
            i++;
    }
    EXPECT_OK(Accrue_Halo_free(&halo));
    free(values);
    free(tags);
}

static void a_halo_leaves_its_communicator_alone_and_outlives_it(void)
{
    MPI_Comm comm;
    MPI_Request request;
    int received = -1, done = 0;
    EXPECT_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    const int previous = (harness.rank + harness.size - 1) % harness.size;
    EXPECT_OK(MPI_Irecv(&received, 1, MPI_INT, previous, MPI_ANY_TAG, comm, &request));
    struct ring ring = ring_create(100, comm);
    EXPECT_OK(ring_sum(&ring));
    EXPECT_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    EXPECT(!done);
    harness_barrier();
    EXPECT_OK(MPI_Send(&harness.rank, 1, MPI_INT, ring.next, 0, comm));
    EXPECT_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    EXPECT_EQ(received, previous);
    EXPECT_OK(MPI_Comm_free(&comm));
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 2, 0);
    ring_free(&ring);
}

static void ranks_are_those_of_the_communicator(void)
{
    MPI_Comm half;
    int rank, size, values[] = {0, harness.rank};
    EXPECT_OK(MPI_Comm_split(MPI_COMM_WORLD, harness.rank % 2, -harness.rank, &half));
    EXPECT_OK(MPI_Comm_rank(half, &rank));
    EXPECT_OK(MPI_Comm_size(half, &size));
    const int ghost = 1, owner = (rank + 1) % size, owned = 0;
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_ghosts(1, &ghost, &owner, &owned, MPI_INFO_NULL, half, &halo));
    EXPECT_OK(Accrue_Halo_accumulate(MPI_IN_PLACE, values, MPI_INT, MPI_SUM, halo));
    EXPECT_EQ(values[0], rank == 0 ? harness.rank % 2 : harness.rank + 2);
    EXPECT_OK(Accrue_Halo_free(&halo));
    EXPECT_OK(MPI_Comm_free(&half));
}

/* Only where the job asks for it: by default these lists are too short. */
static void shared_memory_is_read_directly(void)
{
    struct ring ring = ring_create(20000, harness_comm());
    double *const own = ring.values;
    EXPECT_OK(Accrue_Alloc_shared(2 * (MPI_Aint)sizeof(double) * ring.count, harness_comm(),
                                  (void *)&ring.values));
    const int64_t before = harness_stat("direct_messages");
    harness_barrier();
    for (int round = 0; round < 5; round++) {
        ring_refill(&ring);
        EXPECT_OK(ring_sum(&ring));
        memset(ring.values + ring.count, 0, (size_t)ring.count * sizeof(double));
        ring_expect(&ring, 1, 0);
    }
    if (harness.route == ROUTE_SHM && harness.size > 1)
        EXPECT_EQ(harness_stat("direct_messages") - before, getenv("ACCRUE_DIRECT_MIN") ? 5 : 0);
    EXPECT_OK(Accrue_Free_shared(ring.values));
    ring.values = own;
    ring_free(&ring);
}

HARNESS_MAIN("1 shm, 2 shm ACCRUE_DIRECT_MIN=8K, 2 tcp, 2 mpi, 3 shm tiny, 4 nodes chaos, 8 shm",
             TEST(bytes_take_the_intended_transport), TEST(order_of_arrival_does_not_show),
             TEST(a_periodic_problem_gives_the_serial_answer), TEST(floats_add_up_at_every_width),
             TEST(long_faces_are_folded_as_they_stream),
             TEST(lists_that_overlap_send_the_values_on_entry),
             TEST(a_box_that_overlaps_itself_is_reduced_in_list_order),
             TEST(ranks_are_folded_as_mpi_allreduce_orders_them),
             TEST(a_grid_keeps_its_operands_in_index_order),
             TEST(id_zero_is_shared_and_negative_ids_are_not), TEST(copies_agree_on_zeros_and_nans),
             TEST(grids_reach_the_ends_of_int), TEST(empty_ranks_need_no_arrays),
             TEST(an_entry_may_hold_addresses), TEST(an_entry_may_reach_past_its_extent),
             TEST(shifted_values_are_read_before_they_are_replaced),
             TEST(a_halo_leaves_its_communicator_alone_and_outlives_it),
             TEST(ranks_are_those_of_the_communicator), TEST(shared_memory_is_read_directly))
