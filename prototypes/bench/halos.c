/* Halos of ghost atoms, of shared mesh nodes and of guard cells, and what one costs to make. */
#include "bench.h"
#include "forest.h"

#include <stdlib.h>
#include <string.h>

/* One entry in SPACING is in the halo. An array holds the owned entries and then the ghosts. */
enum { SPACING = 2, FIELDS = 3 };

static struct part owners, other_owners;
static struct part nodes; /* that are shared: one of those two, so that the ranks' orders differ */
static int entries, *owner_ranks, *ghost_list;
static int64_t *ids;
static MPI_Datatype entry;

static bool lists_create(struct trial *trial, const char *name, int count, int width, bool shuffled)
{
    if (!trial_select(trial, doubles_bytes((MPI_Count)count * width), "%s%d %s entries of %d", name,
                      count, shuffled ? "shuffled" : "sorted", width))
        return false;
    trial->result_bytes = (SPACING + 1) * trial->bytes;
    entries = count;
    owners = part_create(count, width, SPACING, shuffled, 1);
    other_owners = part_create(count, width, SPACING, shuffled, 2);
    nodes = peer ? owners : other_owners;
    owner_ranks = memory_allocate(count, sizeof(int));
    ghost_list = memory_allocate(count, sizeof(int));
    ids = memory_allocate((MPI_Count)SPACING * count, sizeof *ids);
    for (int i = 0; i < SPACING * count; i++)
        ids[i] = (int64_t)(1 + peer) * SPACING * count + i;
    for (int i = 0; i < count; i++) {
        owner_ranks[i] = peer;
        ghost_list[i] = SPACING * count + i;
        ids[nodes.list[i]] = i;
    }
    entry = entry_type(width);
    return true;
}

static void lists_run(const struct trial *trial, const struct contender contenders[])
{
    trial_run(trial, contenders);
#ifdef HAVE_PETSC
    forest_free();
#endif
    MPI_Type_free(&entry);
    free(ids);
    free(ghost_list);
    free(owner_ranks);
    free(other_owners.list);
    free(owners.list);
}

/* The constructors. The old halo is freed last, so that the engine does not stop in between. */

static void halo_replace(struct workspace *own, Accrue_Halo made)
{
    if (own->halo != ACCRUE_HALO_NULL)
        Accrue_Halo_free(&own->halo);
    own->halo = made;
}

static void make_lists(struct workspace *own)
{
    const int offsets[2] = {0, entries};
    Accrue_Halo made;
    Accrue_Halo_create(1, &peer, offsets, ghost_list, 1, &peer, offsets, owners.list, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &made);
    halo_replace(own, made);
}

/* Here the ghosts are an array of their own, the source. */
static void make_ghosts(struct workspace *own)
{
    Accrue_Halo made;
    Accrue_Halo_create_ghosts(entries, NULL, owner_ranks, owners.list, MPI_INFO_NULL,
                              MPI_COMM_WORLD, &made);
    halo_replace(own, made);
}

static void make_shared(struct workspace *own)
{
    Accrue_Halo made;
    Accrue_Halo_create_shared(SPACING * entries, ids, MPI_INFO_NULL, MPI_COMM_WORLD, &made);
    halo_replace(own, made);
}

/* The lists differ from one call to the next, as they do when a code rebuilds them. */
static void run_set_lists(struct workspace *own)
{
    const int offsets[2] = {0, entries};
    if (own->halo == ACCRUE_HALO_NULL)
        make_lists(own);
    Accrue_Halo_set_lists(offsets, ghost_list, offsets,
                          own->step % 2 ? other_owners.list : owners.list, own->halo);
}

#ifdef HAVE_PETSC
static void make_forest(struct workspace *own)
{
    (void)own;
    forest_build(SPACING * entries, entries, owners.list);
}

static void run_forest(struct workspace *own)
{
    if (own->step == 1)
        make_forest(own);
    forest_reduce(own->source, own->result, entry);
}
#endif

/* Ghosts. */

static double *ghosts_of(struct workspace *own)
{
    return own->result + (ptrdiff_t)SPACING * part_doubles(&owners);
}

static void hand_add(struct workspace *own, const double *ghosts)
{
    doubles_swap(ghosts, own->scratch, part_doubles(&owners));
    part_add(own->result, own->scratch, &owners);
}

static void hand_apart(struct workspace *own)
{
    hand_add(own, own->source);
}

static void halo_apart(struct workspace *own)
{
    Accrue_Halo_accumulate(own->source, own->result, entry, MPI_SUM, own->halo);
}

static void ghosts_write(struct workspace *own)
{
    doubles_write(ghosts_of(own), part_doubles(&owners), own->step);
}

static void hand_accumulate(struct workspace *own)
{
    hand_add(own, ghosts_of(own));
}

static void halo_accumulate(struct workspace *own)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, own->result, entry, MPI_SUM, own->halo);
}

static void halo_iaccumulate(struct workspace *own)
{
    Accrue_Request request;
    Accrue_Halo_iaccumulate(MPI_IN_PLACE, own->result, entry, MPI_SUM, own->halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

static void owners_write(struct workspace *own)
{
    part_write(own->result, &owners, own->step);
}

static void hand_update(struct workspace *own)
{
    part_pack(own->source, own->result, &owners);
    doubles_swap(own->source, ghosts_of(own), part_doubles(&owners));
}

static void halo_update(struct workspace *own)
{
    Accrue_Halo_update(own->result, own->result, entry, own->halo);
}

static void halo_iupdate(struct workspace *own)
{
    Accrue_Request request;
    Accrue_Halo_iupdate(own->result, own->result, entry, own->halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

/* As fields, the same memory holds three arrays of one double an entry. */
static double *field(struct workspace *own, int k)
{
    return own->result + (ptrdiff_t)k * (SPACING + 1) * entries;
}

static void fields_write(struct workspace *own)
{
    for (int k = 0; k < FIELDS; k++)
        doubles_write(field(own, k) + ghost_list[0], entries, own->step + k);
}

static void hand_fields(struct workspace *own)
{
    const ptrdiff_t length = entries;
    const struct part scalars = {.list = owners.list, .entries = entries, .width = 1};
    for (int k = 0; k < FIELDS; k++)
        memcpy(own->source + k * length, field(own, k) + ghost_list[0],
               (size_t)length * sizeof(double));
    doubles_swap(own->source, own->scratch, FIELDS * entries);
    for (int k = 0; k < FIELDS; k++)
        part_add(field(own, k), own->scratch + k * length, &scalars);
}

static void halo_fields(struct workspace *own)
{
    void *const fields[FIELDS] = {field(own, 0), field(own, 1), field(own, 2)};
    Accrue_Halo_accumulate_fields(FIELDS, fields, MPI_DOUBLE, MPI_SUM, own->halo);
}

static void halo_ifields(struct workspace *own)
{
    void *const fields[FIELDS] = {field(own, 0), field(own, 1), field(own, 2)};
    Accrue_Request request;
    Accrue_Halo_iaccumulate_fields(FIELDS, fields, MPI_DOUBLE, MPI_SUM, own->halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

static void ghosts_run(void)
{
    static const int counts[] = {32, 256, 2048, 10000, 32768, 131072, 500000};
    static const struct contender contenders[] = {
        {"by hand", BASELINE, PLAIN, .run = hand_apart},
        {"halo", SUBJECT, HOST, .run = halo_apart, .versus = "PETSc"},
        {"shared", SUBJECT, SHARED, .run = halo_apart},
#ifdef HAVE_PETSC
        {"PETSc", REFERENCE, PLAIN, .run = run_forest},
#endif
        {0}};
    struct trial trial = {.group = "ghost forces", .open = make_ghosts};
    for (int i = 0; i < 2 * LENGTH(counts); i++)
        if (lists_create(&trial, "", counts[i / 2], 3, i % 2))
            lists_run(&trial, contenders);
}

static void calls_run(void)
{
    static const struct {
        const char *name;
        action *write, *hand, *halo;
    } calls[] = {
        {"accumulate in place ", ghosts_write, hand_accumulate, halo_accumulate},
        {"iaccumulate ", ghosts_write, hand_accumulate, halo_iaccumulate},
        {"update ", owners_write, hand_update, halo_update},
        {"iupdate ", owners_write, hand_update, halo_iupdate},
        {"fields ", fields_write, hand_fields, halo_fields},
        {"ifields ", fields_write, hand_fields, halo_ifields},
    };
    for (int i = 0; i < 2 * LENGTH(calls); i++) {
        struct trial trial = {
            .group = "other calls on ghosts", .open = make_lists, .write = calls[i / 2].write};
        if (lists_create(&trial, calls[i / 2].name, i % 2 ? 20000 : 50, 3, false))
            lists_run(&trial,
                      (struct contender[]){{"by hand", BASELINE, PLAIN, .run = calls[i / 2].hand},
                                           {"halo", SUBJECT, HOST, .run = calls[i / 2].halo},
                                           {0}});
    }
}

/* Shared nodes. */

static void nodes_write(struct workspace *own)
{
    part_write(own->result, &nodes, own->step);
}

static void hand_nodes(struct workspace *own)
{
    const int count = part_doubles(&nodes);
    MPI_Request requests[2];
    MPI_Irecv(own->scratch, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    part_pack(own->source, own->result, &nodes);
    MPI_Isend(own->source, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    part_add(own->result, own->scratch, &nodes);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static void nodes_run(void)
{
    static const int counts[] = {64, 1000, 16000, 200000};
    static const struct contender contenders[] = {{"by hand", BASELINE, PLAIN, .run = hand_nodes},
                                                  {"halo", SUBJECT, HOST, .run = halo_accumulate},
                                                  {0}};
    struct trial trial = {.group = "shared nodes", .open = make_shared, .write = nodes_write};
    for (int i = 0; i < 3 * LENGTH(counts); i++)
        if (lists_create(&trial, "", counts[i / 3], i % 3 == 2 ? 3 : 1, i % 3 == 1))
            lists_run(&trial, contenders);
}

/* Guard cells, on a grid that is split along z. */

static int cells, guards; /* along each axis */
static int periodic_axes; /* z alone, or all three */

/* The cells at one end of an axis that the neighbour there also holds. */
static struct part grid_side(int axis, int end)
{
    const int edge = cells + 2 * guards;
    struct part side = {.edge = edge, .size = {edge, edge, edge}};
    side.start[axis] = end * cells;
    side.size[axis] = 2 * guards;
    return side;
}

static void make_grid(struct workspace *own)
{
    const int edge = cells + 2 * guards;
    const int period = periodic_axes > 1 ? cells : 0, low = periodic_axes > 1 ? -guards : 0;
    Accrue_Halo_create_grid(3, (int[]){world_rank() * cells - guards, low, low},
                            (int[]){edge, edge, edge}, (int[]){2 * cells, period, period},
                            MPI_ORDER_C, MPI_INFO_NULL, MPI_COMM_WORLD, &own->halo);
}

static void sides_write(struct workspace *own)
{
    for (int i = 0; i < 2 * periodic_axes; i++) {
        const struct part side = grid_side(i / 2, i % 2);
        part_write(own->result, &side, own->step + i);
    }
}

/* Axis by axis, which carries edges and corners. The z sides are contiguous, so need no packing,
 * and a rank that is its own neighbour sends nothing. */
static void hand_grid(struct workspace *own)
{
    const int edge = cells + 2 * guards, count = 2 * guards * edge * edge;
    double *const sides[2] = {own->result, own->result + (ptrdiff_t)cells * edge * edge};
    double *const incoming[2] = {own->scratch, own->scratch + count};
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int end = 0; end < 2; end++)
        MPI_Irecv(incoming[end], count, MPI_DOUBLE, peer, end, MPI_COMM_WORLD, &requests[end]);
    for (int end = 0; end < 2; end++)
        MPI_Isend(sides[end], count, MPI_DOUBLE, peer, !end, MPI_COMM_WORLD, &requests[2 + end]);
    MPI_Waitall(4, requests, statuses);
    for (int end = 0; end < 2; end++)
        double_sum(sides[end], incoming[end], count);
    for (int axis = 1; axis < periodic_axes; axis++) {
        const struct part low = grid_side(axis, 0);
        part_fold(own->result, &low, axis == 1 ? cells * edge : cells);
    }
}

static void grids_run(void)
{
    static const int sizes[] = {8, 32, 64, 128};
    static const struct contender contenders[] = {{"by hand", BASELINE, PLAIN, .run = hand_grid},
                                                  {"halo", SUBJECT, HOST, .run = halo_accumulate},
                                                  {0}};
    struct trial trial = {.group = "guard cells", .open = make_grid, .write = sides_write};
    entry = entry_type(1);
    for (int i = 0; i < 3 * LENGTH(sizes); i++) {
        cells = sizes[i / 3];
        guards = i % 3 == 2 ? 2 : 1;
        periodic_axes = i % 3 ? 3 : 1;
        const struct part side = grid_side(0, 0);
        trial.result_bytes = doubles_bytes((MPI_Count)side.edge * side.edge * side.edge);
        if (trial_select(&trial, 2 * doubles_bytes(part_doubles(&side)),
                         "%d^3 %d deep periodic in %s", cells, guards, i % 3 ? "xyz" : "z"))
            trial_run(&trial, contenders);
    }
    MPI_Type_free(&entry);
}

void suite_halos(void)
{
    ghosts_run();
    calls_run();
    nodes_run();
    grids_run();
}

/* Set-up. */

/* With every entry 1, each that has a partner must become 2. */
static void halo_check(struct workspace *own)
{
    if (own->halo == ACCRUE_HALO_NULL)
        return;
    for (int i = 0; i < (SPACING + 1) * entries; i++)
        own->result[i] = 1;
    halo_accumulate(own);
    int doubled = 0;
    for (int i = 0; i < (SPACING + 1) * entries; i++)
        doubled += own->result[i] == 2;
    if (doubled != entries)
        world_fail("a new halo summed %d entries, not %d", doubled, entries);
}

static void setup_run(int count, bool memory)
{
    static const struct contender contenders[] = {
        {"set_lists", REFERENCE, HOST, .run = run_set_lists},
        {"create", REFERENCE, HOST, .run = make_lists},
        {"create_ghosts", REFERENCE, HOST, .run = make_ghosts, .versus = "PETSc"},
        {"create_shared", REFERENCE, HOST, .run = make_shared},
#ifdef HAVE_PETSC
        {"PETSc", REFERENCE, PLAIN, .run = make_forest},
#endif
        {0}};
    struct trial trial = {.group = "set-up",
                          .write = nothing_write,
                          .check = halo_check,
                          .memory = memory,
                          .small_pages = true};
    /* The first halo also starts the engine, which is not what is measured. */
    Accrue_Halo first;
    Accrue_Halo_create_shared(0, NULL, MPI_INFO_NULL, MPI_COMM_WORLD, &first);
    /* Changing the lists takes no memory of its own. */
    if (lists_create(&trial, "", count, 1, true))
        lists_run(&trial, contenders + memory);
    Accrue_Halo_free(&first);
}

void suite_setup(void)
{
    static const int counts[] = {32, 2048, 32768, 1000000};
    for (int i = 0; i < LENGTH(counts); i++)
        setup_run(counts[i], false);
}

void halos_weigh(void)
{
    setup_run(1000000, true);
}
