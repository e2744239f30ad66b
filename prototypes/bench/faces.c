/* Two ranks exchange and add data that a derived datatype describes: a guard face of a 3-D array
 * goes into the opposite interior face, or one indexed set of entries into another. */
#include "bench.h"

#include <stdlib.h>

static double *array, *packed, *scratch;
static int count; /* doubles in a message */
static MPI_Datatype send_type, recv_type;
static MPI_Comm engine;

/* An indexed case has lists, and a face has boxes. */
static struct box send_box, recv_box;
static int *send_list, *recv_list;
static int entries, width;

static void source_rewrite(int step)
{
    /* No contender uses this memory, so none finds its own buffers warmed. */
    double *values = packed + count;
    doubles_write(values, count, step);
    if (send_list)
        list_store(array, values, send_list, entries, width);
    else
        box_store(array, values, &send_box);
}

static void swap_and_add(const double *source, int source_count, MPI_Datatype type)
{
    MPI_Sendrecv(source, source_count, type, peer, 0, scratch, count, MPI_DOUBLE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (recv_list)
        list_add(array, scratch, recv_list, entries, width);
    else
        box_add(array, scratch, &recv_box);
}

static void run_packed(void)
{
    if (send_list)
        list_pack(packed, array, send_list, entries, width);
    else
        box_pack(packed, array, &send_box);
    swap_and_add(packed, count, MPI_DOUBLE);
}

static void run_datatype(void)
{
    swap_and_add(array, 1, send_type);
}

static void accrue_exchange(MPI_Comm comm)
{
    MPIX_Sendrecv_accumulate(array, 1, send_type, peer, 0, array, 1, recv_type, MPI_SUM, peer, 0,
                             comm, MPI_STATUS_IGNORE);
}

static void run_host(void)
{
    accrue_exchange(MPI_COMM_WORLD);
}

static void run_engine(void)
{
    accrue_exchange(engine);
}

static const struct table table = {
    .name = "faces",
    .title = "Exchange and sum through derived datatypes, in microseconds.",
    .contenders = {
        {.name = "hand packing", .role = BASELINE, .run = run_packed},
        {.name = "MPI datatype", .role = BASELINE, .run = run_datatype},
        {.name = "host", .role = SUBJECT, .run = run_host},
        {.name = "engine", .role = SUBJECT, .run = run_engine},
    }};

/* Takes over the two types. */
static void types_measure(struct trial *trial, MPI_Count array_count)
{
    MPI_Type_commit(&send_type);
    MPI_Type_commit(&recv_type);
    array = memory_allocate(array_count, sizeof(double));
    packed = memory_allocate(2 * (MPI_Count)count, sizeof(double));
    scratch = memory_allocate(count, sizeof(double));
    trial->rewrite = source_rewrite;
    trial->result = array;
    trial->result_bytes = doubles_bytes(array_count);
    table_measure(trial);
    free(scratch);
    free(packed);
    free(array);
    MPI_Type_free(&recv_type);
    MPI_Type_free(&send_type);
}

static void box_type(const struct box *box, MPI_Datatype *type)
{
    const int sizes[3] = {box->edge, box->edge, box->edge};
    MPI_Type_create_subarray(3, sizes, box->size, box->start, MPI_ORDER_C, MPI_DOUBLE, type);
}

static void face_measure(int n, int axis, int depth)
{
    struct trial trial = {0};
    count = n * n * depth;
    if (!trial_select(&trial, doubles_bytes(count), "%d^3, %c face, %d deep", n, "zyx"[axis],
                      depth))
        return;
    const int edge = n + 2 * depth;
    recv_box = (struct box){edge, {depth, depth, depth}, {n, n, n}};
    recv_box.size[axis] = depth;
    send_box = recv_box;
    send_box.start[axis] = depth + n;
    box_type(&send_box, &send_type);
    box_type(&recv_box, &recv_type);
    types_measure(&trial, (MPI_Count)edge * edge * edge);
}

static void indexed_measure(int nentries, int entry_width)
{
    enum { SPACING = 3 };
    struct trial trial = {0};
    entries = nentries;
    width = entry_width;
    count = entries * width;
    if (!trial_select(&trial, doubles_bytes(count), "indexed, %d blocks of %d", entries, width))
        return;
    recv_list = list_create(entries, SPACING, false, 1);
    send_list = list_create(entries, SPACING, false, 2);
    for (int i = 0; i < entries; i++)
        send_list[i] += entries * SPACING;
    MPI_Datatype entry = entry_type(width);
    MPI_Type_create_indexed_block(entries, 1, send_list, entry, &send_type);
    MPI_Type_create_indexed_block(entries, 1, recv_list, entry, &recv_type);
    MPI_Type_free(&entry);
    types_measure(&trial, (MPI_Count)count * 2 * SPACING);
    free(send_list);
    free(recv_list);
    send_list = recv_list = NULL;
}

void suite_faces(void)
{
    static const int edges[] = {16, 64, 160}, lengths[] = {100, 4000, 150000};
    engine = engine_comm();
    table_begin(&table);
    for (int i = 0; i < LENGTH(edges); i++) {
        for (int axis = 2; axis >= 0; axis--)
            face_measure(edges[i], axis, 1);
        face_measure(edges[i], 2, 2);
        face_measure(edges[i], 1, 2);
    }
    for (int i = 0; i < LENGTH(lengths); i++) {
        indexed_measure(lengths[i], 1);
        indexed_measure(lengths[i], 3);
    }
    table_end();
}
