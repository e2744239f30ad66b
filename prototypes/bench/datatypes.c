/* Two ranks exchange and add data that a derived datatype describes: a guard face of a 3-D array
 * goes into the opposite interior face, or one indexed set of entries into another. */
#include "bench.h"

#include <stdlib.h>

static struct part sent, received;
static MPI_Datatype send_type, recv_type;

static void sent_write(struct workspace *own)
{
    part_write(own->result, &sent, own->step);
}

static void run_packed(struct workspace *own)
{
    part_pack(own->source, own->result, &sent);
    doubles_swap(own->source, own->scratch, part_doubles(&sent));
    part_add(own->result, own->scratch, &received);
}

static void run_datatype(struct workspace *own)
{
    MPI_Sendrecv(own->result, 1, send_type, peer, 0, own->scratch, part_doubles(&sent), MPI_DOUBLE,
                 peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    part_add(own->result, own->scratch, &received);
}

static void run_accrue(struct workspace *own)
{
    MPIX_Sendrecv_accumulate(own->result, 1, send_type, peer, 0, own->result, 1, recv_type, MPI_SUM,
                             peer, 0, own->comm, MPI_STATUS_IGNORE);
}

static MPI_Datatype part_type(const struct part *part)
{
    MPI_Datatype type;
    if (part->list) {
        MPI_Datatype entry = entry_type(part->width);
        MPI_Type_create_indexed_block(part->entries, 1, part->list, entry, &type);
        MPI_Type_free(&entry);
    } else {
        MPI_Type_create_subarray(3, (int[]){part->edge, part->edge, part->edge}, part->size,
                                 part->start, MPI_ORDER_C, MPI_DOUBLE, &type);
    }
    MPI_Type_commit(&type);
    return type;
}

static void parts_run(struct trial trial, MPI_Count array_doubles)
{
    static const struct contender contenders[] = {
        {"hand packing", BASELINE, PLAIN, .run = run_packed},
        {"MPI datatype", BASELINE, PLAIN, .run = run_datatype},
        {"host", SUBJECT, HOST, .run = run_accrue},
        {"engine", SUBJECT, ENGINE, .run = run_accrue},
        {0}};
    send_type = part_type(&sent);
    recv_type = part_type(&received);
    trial.write = sent_write;
    trial.result_bytes = doubles_bytes(array_doubles);
    trial_run(&trial, contenders);
    MPI_Type_free(&recv_type);
    MPI_Type_free(&send_type);
}

static void face_run(struct trial trial, int n, int axis, int depth)
{
    const int edge = n + 2 * depth;
    received = (struct part){.edge = edge, .start = {depth, depth, depth}, .size = {n, n, n}};
    received.size[axis] = depth;
    sent = received;
    sent.start[axis] = depth + n;
    if (trial_select(&trial, doubles_bytes(part_doubles(&sent)), "%d^3 %c face %d deep", n,
                     "zyx"[axis], depth))
        parts_run(trial, (MPI_Count)edge * edge * edge);
}

static void indexed_run(struct trial trial, int entries, int width)
{
    enum { SPACING = 3 };
    const MPI_Count doubles = (MPI_Count)entries * width;
    if (!trial_select(&trial, doubles_bytes(doubles), "%d indexed blocks of %d", entries, width))
        return;
    received = part_create(entries, width, SPACING, false, 1);
    sent = part_create(entries, width, SPACING, false, 2);
    for (int i = 0; i < entries; i++)
        sent.list[i] += entries * SPACING;
    parts_run(trial, doubles * 2 * SPACING);
    free(sent.list);
    free(received.list);
}

void suite_datatypes(void)
{
    static const int edges[] = {16, 64, 160}, lengths[] = {100, 4000, 150000};
    const struct trial trial = {.group = "derived datatypes"};
    for (int i = 0; i < LENGTH(edges); i++) {
        for (int axis = 2; axis >= 0; axis--)
            face_run(trial, edges[i], axis, 1);
        face_run(trial, edges[i], 2, 2);
        face_run(trial, edges[i], 1, 2);
    }
    for (int i = 0; i < 2 * LENGTH(lengths); i++)
        indexed_run(trial, lengths[i / 2], i % 2 ? 3 : 1);
}
