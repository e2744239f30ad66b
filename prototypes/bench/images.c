/* Ghosts of which some belong to their own rank, as periodic images do, in entries of any width. */
#include "bench.h"

#include <stdlib.h>

/* An array holds the owned entries, the peer's ghosts, and then the ghosts of its own entries. */
enum { SPACING = 2, WIDEST = 16 };

static struct part far, near; /* the owners of the two kinds of ghost */
static int owned;
static MPI_Datatype entry;

static MPI_Count entries_bytes(int count)
{
    return (MPI_Count)count * far.width * (MPI_Count)(far.floats ? sizeof(float) : sizeof(double));
}

static int entries_doubles(int count)
{
    return (int)(entries_bytes(count) / doubles_bytes(1));
}

static double *far_ghosts(struct workspace *own)
{
    return own->result + entries_doubles(owned);
}

static double *near_ghosts(struct workspace *own)
{
    return far_ghosts(own) + entries_doubles(far.entries);
}

static void make_halo(struct workspace *own)
{
    const int count = far.entries + near.entries;
    int *ghosts = memory_allocate(count, sizeof(int)), *ranks = memory_allocate(count, sizeof(int));
    for (int i = 0; i < count; i++) {
        ghosts[i] = owned + i;
        ranks[i] = i < far.entries ? peer : world_rank();
    }
    Accrue_Halo_create_ghosts(count, ghosts, ranks, far.list, MPI_INFO_NULL, MPI_COMM_WORLD,
                              &own->halo);
    free(ranks);
    free(ghosts);
}

static void ghosts_write(struct workspace *own)
{
    doubles_write(far_ghosts(own), entries_doubles(far.entries + near.entries), own->step);
}

static void hand_accumulate(struct workspace *own)
{
    const int count = entries_doubles(far.entries);
    MPI_Request requests[2];
    MPI_Irecv(own->scratch, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(far_ghosts(own), count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    part_add(own->result, near_ghosts(own), &near);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    part_add(own->result, own->scratch, &far);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static void halo_accumulate(struct workspace *own)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, own->result, entry, MPI_SUM, own->halo);
}

static void owners_write(struct workspace *own)
{
    part_write(own->result, &far, own->step);
    part_write(own->result, &near, own->step);
}

static void hand_update(struct workspace *own)
{
    const int count = entries_doubles(far.entries);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(far_ghosts(own), count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    part_pack(own->source, own->result, &far);
    MPI_Isend(own->source, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    part_pack(near_ghosts(own), own->result, &near);
    MPI_Waitall(2, requests, statuses);
}

static void halo_update(struct workspace *own)
{
    Accrue_Halo_update(MPI_IN_PLACE, own->result, entry, own->halo);
}

struct layout {
    int count, far_count, width;
    bool floats, shuffled, updates;
};

static void images_run(const char *group, struct layout layout)
{
    struct trial trial = {.group = group,
                          .open = make_halo,
                          .small_pages = true,
                          .write = layout.updates ? owners_write : ghosts_write};
    far = (struct part){.width = layout.width, .floats = layout.floats};
    if (!trial_select(&trial, entries_bytes(layout.count), "%s %d %s entries of %d %s",
                      layout.updates ? "update" : "sum", layout.count,
                      layout.shuffled ? "shuffled" : "sorted", layout.width,
                      layout.floats ? "floats" : "doubles"))
        return;
    trial.result_bytes = (SPACING + 1) * trial.bytes;
    owned = SPACING * layout.count;
    far.list = part_create(layout.count, layout.width, SPACING, layout.shuffled, 1).list;
    far.entries = layout.far_count;
    near = far;
    near.list += far.entries;
    near.entries = layout.count - far.entries;
    MPI_Type_contiguous(layout.width, layout.floats ? MPI_FLOAT : MPI_DOUBLE, &entry);
    MPI_Type_commit(&entry);
    trial_run(&trial, (struct contender[]){{"by hand", BASELINE, PLAIN,
                                            .run = layout.updates ? hand_update : hand_accumulate},
                                           {"halo", SUBJECT, HOST,
                                            .run = layout.updates ? halo_update : halo_accumulate},
                                           {0}});
    MPI_Type_free(&entry);
    free(far.list);
}

void suite_images(void)
{
    static const int counts[] = {400, 4000, 40000, 400000};
    for (int i = 0; i < 8 * LENGTH(counts); i++)
        images_run("own ghosts", (struct layout){counts[i / 8], counts[i / 8] / 10, i & 1 ? 3 : 1,
                                                 .shuffled = i & 2, .updates = i & 4});
    for (int i = 0; i < 2 * WIDEST; i++)
        images_run("widths 1 to 16", (struct layout){3000, 1500, 1 + i % WIDEST,
                                                     .floats = i < WIDEST, .shuffled = true});
}
