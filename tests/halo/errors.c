/* Bad plans and bad calls. Where a constructor is given a bad argument, only the last rank has it,
 * and every rank must report it. */
#include "halo/ring.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const int ZEROS[] = {0, 0, 0, 0}, ONE_EACH[] = {0, 1, 2};

static bool is_culprit(void)
{
    return harness.rank == harness.size - 1;
}

/* The lists go from each rank to the next. `spoil` picks one of the numbers to replace. */
enum list_number {
    NSENDS,
    DEST,
    SEND_FIRST,
    SEND_END,
    SEND_INDEX,
    NRECVS,
    SOURCE,
    RECV_END,
    RECV_INDEX,
    LIST_NUMBERS
};

static int lists_create_with(enum list_number spoil, int value)
{
    const int next = (harness.rank + 1) % harness.size;
    const int previous = (harness.rank + harness.size - 1) % harness.size;
    int n[LIST_NUMBERS] = {1, next, 0, 2, 1, 1, previous, 2, 1};
    if (is_culprit())
        n[spoil] = value;
    const int dests[] = {n[DEST], next}, send_offsets[] = {n[SEND_FIRST], n[SEND_END], 3};
    const int send_indices[] = {0, n[SEND_INDEX], 0}, recv_indices[] = {0, n[RECV_INDEX], 0};
    const int recv_offsets[] = {0, n[RECV_END]};
    Accrue_Halo halo = ACCRUE_HALO_NULL;
    const int code =
        Accrue_Halo_create(n[NSENDS], dests, send_offsets, send_indices, n[NRECVS], &n[SOURCE],
                           recv_offsets, recv_indices, MPI_INFO_NULL, harness_comm(), &halo);
    EXPECT((code == MPI_SUCCESS) == (halo != ACCRUE_HALO_NULL));
    return code == MPI_SUCCESS ? Accrue_Halo_free(&halo) : code;
}

static void bad_lists_fail_everywhere(void)
{
    EXPECT_ERROR(lists_create_with(NSENDS, -1), MPI_ERR_COUNT, "nsends is -1");
    EXPECT_ERROR(lists_create_with(NRECVS, -2), MPI_ERR_COUNT, "nrecvs is -2");
    EXPECT_ERROR(lists_create_with(DEST, harness.size), MPI_ERR_RANK, "dests[0] is");
    EXPECT_ERROR(lists_create_with(SOURCE, -77), MPI_ERR_RANK, "sources[0] is -77");
    EXPECT_ERROR(lists_create_with(SEND_FIRST, -1), MPI_ERR_ARG, "send_offsets[0] is -1");
    EXPECT_ERROR(lists_create_with(RECV_END, -1), MPI_ERR_ARG, "recv_offsets[1] is -1");
    EXPECT_ERROR(lists_create_with(SEND_INDEX, -5), MPI_ERR_ARG, "send_indices[1] is -5");
    EXPECT_ERROR(lists_create_with(RECV_INDEX, INT32_MIN), MPI_ERR_ARG, "recv_indices[1] is -2");
    EXPECT_OK(lists_create_with(NSENDS, 1));
}

static void lists_that_disagree_fail_everywhere(void)
{
    EXPECT_ERROR(lists_create_with(SEND_END, 3), MPI_ERR_ARG, "has 3 entries");
    EXPECT_ERROR(lists_create_with(RECV_END, 0), MPI_ERR_ARG, "has 0");
    EXPECT_ERROR(lists_create_with(NSENDS, 0), MPI_ERR_ARG, "no list in dests");
    EXPECT_ERROR(lists_create_with(NSENDS, 2), MPI_ERR_ARG, "dests[1]");
    EXPECT_ERROR(lists_create_with(NRECVS, 0), MPI_ERR_ARG, "no list in sources");
    EXPECT_ERROR(lists_create_with(SOURCE, MPI_PROC_NULL), MPI_ERR_ARG, "no list in sources");
    EXPECT_OK(lists_create_with(NSENDS, 1));
}

static void missing_arrays_fail_everywhere(void)
{
    const int count = is_culprit(), *self = &harness.rank;
    MPI_Comm comm = harness_comm();
    MPI_Info none = MPI_INFO_NULL;
    Accrue_Halo halo;
    EXPECT_ERROR(
        Accrue_Halo_create(count, NULL, ONE_EACH, ZEROS, 0, NULL, NULL, NULL, none, comm, &halo),
        MPI_ERR_ARG, "dests is NULL");
    EXPECT_ERROR(
        Accrue_Halo_create(0, NULL, NULL, NULL, count, self, NULL, ZEROS, none, comm, &halo),
        MPI_ERR_ARG, "recv_offsets is NULL");
    EXPECT_ERROR(
        Accrue_Halo_create(count, self, ONE_EACH, NULL, 0, NULL, NULL, NULL, none, comm, &halo),
        MPI_ERR_ARG, "send_indices is NULL");
    EXPECT_ERROR(Accrue_Halo_create_ghosts(count, NULL, NULL, ZEROS, none, comm, &halo),
                 MPI_ERR_ARG, "owner_ranks is NULL");
    EXPECT_ERROR(Accrue_Halo_create_shared(count, NULL, none, comm, &halo), MPI_ERR_ARG,
                 "ids is NULL");
    EXPECT_ERROR(Accrue_Halo_create_grid(1, ZEROS, count ? NULL : ZEROS, ZEROS, MPI_ORDER_C, none,
                                         comm, &halo),
                 MPI_ERR_ARG, "sizes is NULL");
    EXPECT_ERROR(Accrue_Halo_create_shared(0, NULL, none, comm, count ? NULL : &halo), MPI_ERR_ARG,
                 "halo is NULL");
}

static int ghosts_create_with(int nghosts, const int ghosts[], const int ranks[],
                              const int indices[])
{
    Accrue_Halo halo;
    return Accrue_Halo_create_ghosts(is_culprit() ? nghosts : 0, ghosts, ranks, indices,
                                     MPI_INFO_NULL, harness_comm(), &halo);
}

static void bad_ghosts_and_ids_fail_everywhere(void)
{
    const int bad[] = {0, -9};
    Accrue_Halo halo;
    EXPECT_ERROR(ghosts_create_with(-1, ZEROS, ZEROS, ZEROS), MPI_ERR_COUNT, "nghosts is -1");
    EXPECT_ERROR(ghosts_create_with(2, bad, ZEROS, ZEROS), MPI_ERR_ARG, "ghosts[1] is -9");
    EXPECT_ERROR(ghosts_create_with(2, NULL, bad, ZEROS), MPI_ERR_RANK, "owner_ranks[1] is -9");
    EXPECT_ERROR(ghosts_create_with(2, NULL, ZEROS, bad), MPI_ERR_ARG, "owner_indices[1] is -9");
    EXPECT_ERROR(
        Accrue_Halo_create_shared(-is_culprit(), NULL, MPI_INFO_NULL, harness_comm(), &halo),
        MPI_ERR_COUNT, "nentries is -1");
}

enum grid_number { NDIMS, SIZE, PERIOD, ORDER, GRID_NUMBERS };

static int grid_create_with(enum grid_number spoil, int value)
{
    int n[GRID_NUMBERS] = {2, 4, 4, MPI_ORDER_C};
    if (is_culprit())
        n[spoil] = value;
    const int sizes[] = {4, n[SIZE]}, periods[] = {0, n[PERIOD]};
    Accrue_Halo halo;
    return Accrue_Halo_create_grid(n[NDIMS], ZEROS, sizes, periods, n[ORDER], MPI_INFO_NULL,
                                   harness_comm(), &halo);
}

static void bad_grids_fail_everywhere(void)
{
    EXPECT_ERROR(grid_create_with(NDIMS, 0), MPI_ERR_ARG, "ndims is 0");
    EXPECT_ERROR(grid_create_with(NDIMS, 9), MPI_ERR_ARG, "ndims is 9");
    EXPECT_ERROR(grid_create_with(SIZE, -1), MPI_ERR_ARG, "sizes[1] is -1");
    EXPECT_ERROR(grid_create_with(SIZE, 1 << 30), MPI_ERR_COUNT, "sizes[1] is 1073741824");
    EXPECT_ERROR(grid_create_with(PERIOD, -3), MPI_ERR_ARG, "periods[1] is -3");
    EXPECT_ERROR(grid_create_with(ORDER, 1234), MPI_ERR_ARG, "order is 1234");
    if (harness.size == 1)
        return;
    EXPECT_ERROR(grid_create_with(NDIMS, 1), MPI_ERR_ARG, "ndims is 1 on one rank and 2");
    EXPECT_ERROR(grid_create_with(PERIOD, 5), MPI_ERR_ARG, "periods[1] is 4 on one rank and 5");
}

/* The last rank has two entries, with the ids 7 and `second`, and the others one ghost of 7. */
static int owners_create_with(int64_t second, int first_claim, int second_claim)
{
    const int64_t ids[] = {7, second};
    int owned[] = {is_culprit() ? first_claim : 0, second_claim};
    Accrue_Halo halo;
    const int code = Accrue_Halo_create_owned(1 + is_culprit(), ids, owned, MPI_INFO_NULL,
                                              harness_comm(), &halo);
    EXPECT(owned[0] == (is_culprit() ? first_claim : 0) && owned[1] == second_claim);
    return code;
}

static void bad_owners_fail_everywhere(void)
{
    Accrue_Halo halo;
    EXPECT_ERROR(owners_create_with(7, 1, 1), MPI_ERR_ARG, "id 7 has two owners");
    EXPECT_ERROR(owners_create_with(8, 0, ACCRUE_ANY_OWNER), MPI_ERR_ARG, "id 7 has no owner");
    EXPECT_ERROR(owners_create_with(8, ACCRUE_ANY_OWNER, 0), MPI_ERR_ARG, "id 8 has no owner");
    EXPECT_ERROR(owners_create_with(8, 1, -1), MPI_ERR_ARG, "owned[1] is -1");
    EXPECT_ERROR(Accrue_Halo_create_owned(is_culprit(), &(int64_t){0}, NULL, MPI_INFO_NULL,
                                          harness_comm(), &halo),
                 MPI_ERR_ARG, "owned is NULL");
}

/* Each rank owns four points of a ring, and has two ghosts on each side. */
static int box_create_with(int offset, int owned_size, int period)
{
    const int start = 4 * harness.rank - 2, size = 8;
    const int owned_start = 4 * harness.rank + (is_culprit() ? offset : 0);
    Accrue_Halo halo;
    return Accrue_Halo_create_grid_owned(1, &start, &size, &owned_start,
                                         is_culprit() ? &owned_size : &(int){4}, &period,
                                         MPI_ORDER_C, MPI_INFO_NULL, harness_comm(), &halo);
}

static void bad_boxes_fail_everywhere(void)
{
    EXPECT_ERROR(box_create_with(0, -1, 0), MPI_ERR_ARG, "owned_sizes[0] is -1");
    EXPECT_ERROR(box_create_with(-3, 4, 0), MPI_ERR_ARG, "leaves the block");
    EXPECT_ERROR(box_create_with(0, 7, 0), MPI_ERR_ARG, "leaves the block");
    EXPECT_ERROR(box_create_with(0, 5, 4 * harness.size), MPI_ERR_ARG, "overlap");
    if (harness.size > 1)
        EXPECT_ERROR(box_create_with(-1, 4, 0), MPI_ERR_ARG, "owned boxes of ranks");
}

/* What RLIMIT_DATA counts now, and the stack. */
static rlim_t data_bytes(void)
{
    char line[256] = "", *next = line;
    FILE *file = fopen("/proc/self/statm", "r");
    if (file) {
        EXPECT(fgets(line, sizeof line, file) != NULL);
        EXPECT_EQ(fclose(file), 0);
    }
    rlim_t pages = 0;
    for (int field = 0; field < 6; field++)
        pages = strtoull(next, &next, 10);
    EXPECT(pages > 0);
    return pages * (rlim_t)sysconf(_SC_PAGESIZE);
}

/* A hundred million copies of one point do not fit in the memory that is allowed. */
static void lack_of_memory_fails_everywhere(void)
{
    if (harness.sanitized) {
        harness_skip("a sanitizer needs its address space");
        return;
    }
    const int size = is_culprit() ? 100000000 : 0, period = 1;
    MPI_Comm comm = harness_comm();
    struct rlimit usual;
    EXPECT_EQ(getrlimit(RLIMIT_DATA, &usual), 0);
    const struct rlimit tight = {data_bytes() + (32 << 20), usual.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &tight), 0);
    Accrue_Halo halo;
    EXPECT_ERROR(
        Accrue_Halo_create_grid(1, ZEROS, &size, &period, MPI_ORDER_C, MPI_INFO_NULL, comm, &halo),
        MPI_ERR_NO_MEM, "no memory");
    EXPECT_EQ(setrlimit(RLIMIT_DATA, &usual), 0);
    EXPECT_OK(lists_create_with(NSENDS, 1));
}

static void an_intercommunicator_is_refused(void)
{
    if (harness.size == 1)
        return;
    MPI_Comm half, inter;
    Accrue_Halo halo;
    EXPECT_OK(MPI_Comm_split(MPI_COMM_WORLD, harness.rank % 2, 0, &half));
    EXPECT_OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - harness.rank % 2, 0, &inter));
    EXPECT_OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));
    EXPECT_ERROR(Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, inter, &halo), MPI_ERR_COMM,
                 "intercommunicator");
    EXPECT_OK(MPI_Comm_free(&inter));
    EXPECT_OK(MPI_Comm_free(&half));
}

static void null_handles_are_refused(void)
{
    Accrue_Halo halo = ACCRUE_HALO_NULL;
    double value = 0;
    EXPECT_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    EXPECT_ERROR(Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, MPI_COMM_NULL, &halo),
                 MPI_ERR_COMM, "MPI_COMM_NULL");
    EXPECT_ERROR(Accrue_Halo_update(&value, &value, MPI_DOUBLE, halo), MPI_ERR_ARG, "HALO_NULL");
    EXPECT_ERROR(Accrue_Halo_set_lists(NULL, NULL, NULL, NULL, halo), MPI_ERR_ARG, "HALO_NULL");
    EXPECT_ERROR(Accrue_Halo_free(&halo), MPI_ERR_ARG, "HALO_NULL");
    EXPECT_ERROR(Accrue_Halo_free(NULL), MPI_ERR_ARG, "halo is NULL");
    EXPECT_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL));
}

static void a_bad_call_sends_and_changes_nothing(void)
{
    struct ring ring = ring_create(4, harness_comm());
    Accrue_Halo halo = ring.halo;
    double *values = ring.values;
    void *twice[] = {values, values}, *holed[] = {values, NULL};
    EXPECT_ERROR(Accrue_Halo_accumulate(values, values, MPI_DOUBLE, MPI_BAND, halo), MPI_ERR_OP,
                 "Accrue_Halo_accumulate");
    EXPECT_ERROR(Accrue_Halo_update(values, values, MPI_DATATYPE_NULL, halo), MPI_ERR_TYPE,
                 "entry");
    EXPECT_ERROR(Accrue_Halo_accumulate(NULL, values, MPI_DOUBLE, MPI_SUM, halo), MPI_ERR_BUFFER,
                 "sendbuf is NULL");
    EXPECT_ERROR(Accrue_Halo_update(values, MPI_IN_PLACE, MPI_DOUBLE, halo), MPI_ERR_BUFFER,
                 "ghostbuf is MPI_IN_PLACE");
    EXPECT_ERROR(ring_start(&ring, NULL), MPI_ERR_ARG, "request is NULL");
    EXPECT_ERROR(Accrue_Halo_accumulate_fields(-1, twice, MPI_DOUBLE, MPI_SUM, halo), MPI_ERR_COUNT,
                 "nfields is -1");
    EXPECT_ERROR(Accrue_Halo_accumulate_fields(2, twice, MPI_DOUBLE, MPI_SUM, halo), MPI_ERR_BUFFER,
                 "fields[0] and fields[1]");
    EXPECT_ERROR(Accrue_Halo_accumulate_fields(2, holed, MPI_DOUBLE, MPI_SUM, halo), MPI_ERR_BUFFER,
                 "fields[1] is NULL");
    EXPECT_ERROR(Accrue_Halo_set_lists(ONE_EACH, ZEROS, ONE_EACH, (const int[]){-4}, halo),
                 MPI_ERR_ARG, "recv_indices[0] is -4");
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 1, 0);
    ring_free(&ring);
}

static void bad_fields_and_single_lists_change_nothing(void)
{
    struct ring ring = ring_create(4, harness_comm());
    Accrue_Halo halo = ring.halo;
    double other[8] = {0};
    MPI_Count extent;
    Accrue_Field fields[] = {{ring.values, MPI_DOUBLE, MPI_SUM, NULL},
                             {other, MPI_DOUBLE, MPI_BOR, NULL}};
    EXPECT_ERROR(Accrue_Halo_exchange(1, fields, 5, halo), MPI_ERR_ARG, "direction is 5");
    EXPECT_ERROR(Accrue_Halo_exchange(1, NULL, ACCRUE_TO_OWNERS, halo), MPI_ERR_ARG,
                 "fields is NULL");
    EXPECT_ERROR(Accrue_Halo_exchange(2, fields, ACCRUE_TO_OWNERS, halo), MPI_ERR_OP,
                 "fields[1].op");
    fields[1] = (Accrue_Field){NULL, MPI_DOUBLE, MPI_SUM, NULL};
    EXPECT_ERROR(Accrue_Halo_exchange(2, fields, ACCRUE_TO_GHOSTS, halo), MPI_ERR_BUFFER,
                 "fields[1].buf is NULL");
    fields[1] = (Accrue_Field){other, MPI_WCHAR, MPI_REPLACE, other};
    EXPECT_ERROR(Accrue_Halo_exchange(2, fields, ACCRUE_TO_GHOSTS, halo), MPI_ERR_OP,
                 "fields[1].shifts");
    EXPECT_ERROR(Accrue_Halo_set_send_list(1, 0, 0, NULL, halo), MPI_ERR_ARG, "k is 1");
    EXPECT_ERROR(Accrue_Halo_set_recv_list(-1, 0, 0, NULL, halo), MPI_ERR_ARG, "k is -1");
    EXPECT_ERROR(Accrue_Halo_set_send_list(0, -1, 0, NULL, halo), MPI_ERR_COUNT, "count is -1");
    EXPECT_ERROR(Accrue_Halo_set_recv_list(0, 3, -1, ONE_EACH, halo), MPI_ERR_ARG, "negative");
    EXPECT_ERROR(Accrue_Halo_set_recv_list(0, 2, INT32_MAX, NULL, halo), MPI_ERR_ARG, "an int");
    EXPECT_ERROR(Accrue_Halo_set_send_list(0, 3, INT32_MAX - 1, ONE_EACH, halo), MPI_ERR_ARG,
                 "an int");
    EXPECT_ERROR(Accrue_Halo_get_extent(halo, &extent, NULL), MPI_ERR_ARG, "recv_entries is NULL");
    EXPECT_ERROR(Accrue_Halo_get_boundary(halo, 1, NULL), MPI_ERR_ARG, "boundary is NULL");
    EXPECT_ERROR(Accrue_Halo_get_boundary(halo, -1, NULL), MPI_ERR_COUNT, "nentries is -1");
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 1, 0);
    ring_free(&ring);
}

static void a_shared_halo_has_no_update_and_keeps_its_lists(void)
{
    const int64_t id = 0;
    double value = 1;
    Accrue_Halo halo;
    EXPECT_OK(Accrue_Halo_create_shared(1, &id, MPI_INFO_NULL, harness_comm(), &halo));
    EXPECT_ERROR(Accrue_Halo_update(MPI_IN_PLACE, &value, MPI_DOUBLE, halo), MPI_ERR_ARG, "owners");
    EXPECT_ERROR(Accrue_Halo_set_lists(ZEROS, ZEROS, ZEROS, ZEROS, halo), MPI_ERR_ARG, "lists");
    EXPECT_ERROR(Accrue_Halo_set_send_list(0, 0, 0, NULL, halo), MPI_ERR_ARG, "lists");
    EXPECT_ERROR(Accrue_Halo_exchange(1, &(Accrue_Field){&value, MPI_DOUBLE, MPI_SUM, &value},
                                      ACCRUE_TO_OWNERS, halo),
                 MPI_ERR_ARG, "shifts");
    EXPECT_OK(Accrue_Halo_free(&halo));
}

static void a_halo_in_flight_is_neither_freed_nor_changed(void)
{
    struct ring ring = ring_create(4, harness_comm());
    Accrue_Request request;
    EXPECT_OK(ring_start(&ring, &request));
    EXPECT_ERROR(Accrue_Halo_free(&ring.halo), MPI_ERR_ARG, "1 exchange in flight");
    EXPECT_ERROR(Accrue_Halo_set_lists(ZEROS, NULL, ZEROS, NULL, ring.halo), MPI_ERR_ARG,
                 "in flight");
    EXPECT_ERROR(Accrue_Halo_set_recv_list(0, 0, 0, NULL, ring.halo), MPI_ERR_ARG, "in flight");
    EXPECT_OK(Accrue_Wait(&request, MPI_STATUS_IGNORE));
    ring_expect(&ring, 1, 0);
    ring_free(&ring);
}

static void ring_set_lengths(struct ring *ring, int sent, int received)
{
    const int ghosts[] = {ring->count, ring->count + sent}, owned[] = {0, received};
    EXPECT_OK(Accrue_Halo_set_lists(ghosts, ring->indices, owned, ring->indices, ring->halo));
}

static void new_lists_that_disagree_fail_at_the_exchange(void)
{
    enum { COUNT = 50000 };
    const int lengths[][2] = {
        {3, 2}, {2, 3}, {0, 1}, {1, 0}, {COUNT, COUNT - 1}, {COUNT - 1, COUNT}};
    struct ring ring = ring_create(COUNT, harness_comm());
    for (int i = 0; i < LENGTH_OF(lengths); i++) {
        const int class = lengths[i][0] > lengths[i][1] ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT;
        Accrue_Request request;
        ring_set_lengths(&ring, lengths[i][0], lengths[i][1]);
        EXPECT_ERROR(ring_sum(&ring), class, "disagree");
        EXPECT_OK(ring_start(&ring, &request));
        EXPECT_ERROR(Accrue_Wait(&request, MPI_STATUS_IGNORE), class, "disagree");
        ring_expect(&ring, 0, 0);
    }
    ring_set_lengths(&ring, COUNT, COUNT);
    EXPECT_OK(ring_sum(&ring));
    ring_expect(&ring, 1, 0);
    ring_free(&ring);
}

HARNESS_MAIN("1 shm, 2 shm, 3 tcp, 4 nodes chaos", TEST(bad_lists_fail_everywhere),
             TEST(lists_that_disagree_fail_everywhere), TEST(missing_arrays_fail_everywhere),
             TEST(bad_ghosts_and_ids_fail_everywhere), TEST(bad_grids_fail_everywhere),
             TEST(bad_owners_fail_everywhere), TEST(bad_boxes_fail_everywhere),
             TEST(bad_fields_and_single_lists_change_nothing),
             TEST(lack_of_memory_fails_everywhere), TEST(an_intercommunicator_is_refused),
             TEST(null_handles_are_refused), TEST(a_bad_call_sends_and_changes_nothing),
             TEST(a_shared_halo_has_no_update_and_keeps_its_lists),
             TEST(a_halo_in_flight_is_neither_freed_nor_changed),
             TEST(new_lists_that_disagree_fail_at_the_exchange))
