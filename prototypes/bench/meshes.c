/* Sums over the shared points of a spectral-element mesh. Each rank has a cube of elements, and the
 * two cubes share a face. A step writes that face, which is what it sends. */
#include "../mesh.h"
#include "bench.h"

#include <stdlib.h>
#include <string.h>

enum form { ONE_VALUE, THREE_VALUES, THREE_FIELDS, TWO_ARRAYS };

static struct mesh mesh;
static struct gather_scatter maps[2];
static struct part face; /* every copy of the points on it */
static enum form form;
static int width, nfields;
static MPI_Datatype entry;

static double *field(struct workspace *own, int k)
{
    return own->result + (ptrdiff_t)k * mesh.entries;
}

/* With two arrays, the second is summed into the first. */
static void face_write(struct workspace *own)
{
    for (int k = 0; k < nfields; k++)
        part_write(field(own, form == TWO_ARRAYS ? 1 : k), &face, own->step + k);
}

static void hand_sum(struct workspace *own, const struct gather_scatter *map)
{
    const struct part firsts = {
        .list = map->faces[peer], .entries = map->face_points, .width = width};
    const ptrdiff_t count = part_doubles(&firsts);
    if (form == TWO_ARRAYS)
        memcpy(own->result, field(own, 1), (size_t)doubles_bytes(mesh.entries));
    for (int k = 0; k < nfields; k++) {
        copies_gather(field(own, k), map, width);
        part_pack(own->source + k * count, field(own, k), &firsts);
    }
    doubles_swap(own->source, own->scratch, nfields * (int)count);
    for (int k = 0; k < nfields; k++) {
        part_add(field(own, k), own->scratch + k * count, &firsts);
        copies_scatter(field(own, k), map, width);
    }
}

static void hand_by_index(struct workspace *own)
{
    hand_sum(own, &maps[0]);
}

static void hand_by_id(struct workspace *own)
{
    hand_sum(own, &maps[1]);
}

static void make_halo(struct workspace *own)
{
    if (own->route != PLAIN)
        Accrue_Halo_create_shared(mesh.entries, mesh.ids, MPI_INFO_NULL, MPI_COMM_WORLD,
                                  &own->halo);
}

static void halo_sum(struct workspace *own)
{
    if (form == THREE_FIELDS)
        Accrue_Halo_accumulate_fields(3, (void *[]){field(own, 0), field(own, 1), field(own, 2)},
                                      entry, MPI_SUM, own->halo);
    else
        Accrue_Halo_accumulate(form == TWO_ARRAYS ? field(own, 1) : MPI_IN_PLACE, own->result,
                               entry, MPI_SUM, own->halo);
}

static void mesh_open(int order, int side, bool shuffled)
{
    mesh = mesh_create(order, side, shuffled);
    for (int by_id = 0; by_id < 2; by_id++)
        maps[by_id] = gather_scatter_create(&mesh, by_id);
    face = (struct part){
        .list = memory_allocate((MPI_Count)side * side * (order + 1) * (order + 1), sizeof(int))};
    for (int i = 0; i < mesh.entries; i++)
        if (mesh.ids[i] / mesh.edge / mesh.edge == mesh.edge - 1)
            face.list[face.entries++] = i;
}

static void mesh_run(int order, int side, bool shuffled)
{
    static const char *const names[] = {"one value", "three values", "three fields", "two arrays"};
    static const struct contender contenders[] = {
        {"by index", BASELINE, PLAIN, .run = hand_by_index},
        {"by id", BASELINE, PLAIN, .run = hand_by_id},
        {"halo", SUBJECT, HOST, .run = halo_sum},
        {0}};
    const int edge = side * order + 1;
    mesh.ids = NULL;
    for (form = ONE_VALUE; form <= TWO_ARRAYS; form++) {
        struct trial trial = {.group = form == TWO_ARRAYS ? "spectral elements into a second array"
                                                          : "spectral elements",
                              .open = make_halo,
                              .write = face_write,
                              .small_pages = true};
        width = form == THREE_VALUES ? 3 : 1;
        nfields = form == THREE_FIELDS ? 3 : 1;
        if (!trial_select(&trial, doubles_bytes((MPI_Count)edge * edge * width * nfields),
                          "%d %s of order %d %s", side * side * side,
                          shuffled ? "shuffled" : "ordered", order, names[form]))
            continue;
        if (!mesh.ids)
            mesh_open(order, side, shuffled);
        face.width = width;
        trial.result_bytes =
            doubles_bytes(mesh.entries) * (form == TWO_ARRAYS ? 2 : width * nfields);
        entry = entry_type(width);
        trial_run(&trial, contenders);
        MPI_Type_free(&entry);
    }
    if (!mesh.ids)
        return;
    free(face.list);
    free(mesh.ids);
    for (int by_id = 0; by_id < 2; by_id++)
        gather_scatter_free(&maps[by_id]);
}

void suite_meshes(void)
{
    static const int orders[] = {1, 3, 7, 11}, sides[] = {2, 4, 8, 16};
    for (int i = 0; i < LENGTH(orders); i++)
        for (int j = 0; j < LENGTH(sides); j++)
            mesh_run(orders[i], sides[j], (i + j) % 3 == 2);
}
