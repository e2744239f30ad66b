/* Ghost forces, as in molecular dynamics: a contiguous range of 3-vectors goes to the peer, which
 * adds it through an index list. Also the other calls on such a halo, and what it costs to make. */
#include "bench.h"
#include "forest.h"

#include <stdlib.h>
#include <string.h>

/* One owned atom in SPACING has a ghost on the peer. */
enum { SPACING = 2, FIELDS = 3 };

static int atoms; /* ghosts on each rank */
static int *owners, *other_owners, *owner_ranks, *ghost_list;
static double *forces, *ghosts; /* one array: the owned atoms, then the ghosts */
static double *shared, *packed, *scratch;
static MPI_Datatype vector;
static Accrue_Halo halo, apart_halo;

/* Ghosts are numbered from the start of `forces` in `halo`, and from 0 in `apart_halo`. */
static void halos_create(void)
{
    const int offsets[2] = {0, atoms};
    Accrue_Halo_create(1, &peer, offsets, ghost_list, 1, &peer, offsets, owners, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &halo);
    Accrue_Halo_create_ghosts(atoms, NULL, owner_ranks, owners, MPI_INFO_NULL, MPI_COMM_WORLD,
                              &apart_halo);
}

static bool problem_create(struct trial *trial, const char *prefix, int count, bool shuffled)
{
    const MPI_Count doubles = 3 * (MPI_Count)count;
    if (!trial_select(trial, doubles_bytes(doubles), "%s%d atoms, %s", prefix, count,
                      shuffled ? "shuffled" : "sorted"))
        return false;
    atoms = count;
    owners = list_create(atoms, SPACING, shuffled, 1);
    other_owners = list_create(atoms, SPACING, shuffled, 2);
    owner_ranks = memory_allocate(atoms, sizeof(int));
    ghost_list = memory_allocate(atoms, sizeof(int));
    for (int i = 0; i < atoms; i++) {
        owner_ranks[i] = peer;
        ghost_list[i] = SPACING * atoms + i;
    }
    forces = memory_allocate((SPACING + 1) * doubles, sizeof(double));
    ghosts = forces + SPACING * doubles;
    packed = memory_allocate(doubles, sizeof(double));
    scratch = memory_allocate(doubles, sizeof(double));
    vector = entry_type(3);
    halos_create();
#ifdef HAVE_PETSC
    forest_create(SPACING * atoms, atoms, owners);
#endif
    return true;
}

static void problem_free(void)
{
#ifdef HAVE_PETSC
    forest_free();
#endif
    Accrue_Halo_free(&apart_halo);
    Accrue_Halo_free(&halo);
    MPI_Type_free(&vector);
    free(scratch);
    free(packed);
    free(forces);
    free(ghost_list);
    free(owner_ranks);
    free(other_owners);
    free(owners);
}

static void ghosts_rewrite(int step)
{
    doubles_write(ghosts, 3 * (MPI_Count)atoms, step);
}

static void shared_rewrite(int step)
{
    doubles_write(shared, 3 * (MPI_Count)atoms, step);
}

static void run_hand(void)
{
    doubles_swap(ghosts, scratch, 3 * atoms);
    list_add(forces, scratch, owners, atoms, 3);
}

static void run_add(void)
{
    list_add(forces, ghosts, owners, atoms, 3);
}

static void run_halo(void)
{
    Accrue_Halo_accumulate(MPI_IN_PLACE, forces, vector, MPI_SUM, halo);
}

static void run_direct(void)
{
    Accrue_Halo_accumulate(shared, forces, vector, MPI_SUM, apart_halo);
}

#ifdef HAVE_PETSC
static void run_petsc(void)
{
    forest_reduce(ghosts, forces, vector);
}
#endif

void suite_ghosts(void)
{
    static const struct table table = {
        .name = "ghosts",
        .title = "Ghost forces added to their owners, in microseconds.",
        .contenders = {
            {.name = "by hand", .role = BASELINE, .run = run_hand},
#ifdef HAVE_PETSC
            {.name = "PETSc", .role = REFERENCE, .run = run_petsc},
#endif
            {.name = "add", .role = FLOOR, .run = run_add},
            {.name = "halo", .role = SUBJECT, .run = run_halo, .versus = "PETSc"},
            {.name = "direct", .role = SUBJECT, .run = run_direct, .rewrite = shared_rewrite},
        }};
    static const int counts[] = {32, 256, 2048, 10000, 32768, 131072, 500000};
    Accrue_Alloc_shared((MPI_Aint)doubles_bytes(3 * (MPI_Count)counts[LENGTH(counts) - 1]),
                        MPI_COMM_WORLD, (void *)&shared);
    table_begin(&table);
    for (int i = 0; i < 2 * LENGTH(counts); i++) {
        struct trial trial = {.rewrite = ghosts_rewrite};
        if (!problem_create(&trial, "", counts[i % LENGTH(counts)], i >= LENGTH(counts)))
            continue;
        trial.result = forces;
        trial.result_bytes = SPACING * trial.bytes;
        table_measure(&trial);
        problem_free();
    }
    table_end();
    Accrue_Free_shared(shared);
}

/* The lists differ from one call to the next, as they do when a code rebuilds them. */
static void run_set_lists(void)
{
    static bool other;
    const int offsets[2] = {0, atoms};
    other = !other;
    Accrue_Halo_set_lists(offsets, ghost_list, offsets, other ? other_owners : owners, halo);
}

static void run_create_ghosts(void)
{
    Accrue_Halo made;
    Accrue_Halo_create_ghosts(atoms, NULL, owner_ranks, owners, MPI_INFO_NULL, MPI_COMM_WORLD,
                              &made);
    Accrue_Halo_free(&made);
}

static void run_create(void)
{
    const int offsets[2] = {0, atoms};
    Accrue_Halo made;
    Accrue_Halo_create(1, &peer, offsets, ghost_list, 1, &peer, offsets, owners, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &made);
    Accrue_Halo_free(&made);
}

void suite_setup(void)
{
    static const struct table table = {
        .name = "setup",
        .title = "Changing a halo's lists, and making and freeing a halo, in microseconds.",
        .contenders = {
            {.name = "exchange", .role = REFERENCE, .run = run_halo, .rewrite = ghosts_rewrite},
            {.name = "set_lists", .role = REFERENCE, .run = run_set_lists, .versus = "exchange"},
            {.name = "create", .role = REFERENCE, .run = run_create},
            {.name = "create_ghosts",
             .role = REFERENCE,
             .run = run_create_ghosts,
             .versus = "PETSc"},
#ifdef HAVE_PETSC
            {.name = "PETSc", .role = REFERENCE, .run = forest_rebuild},
#endif
        }};
    static const int counts[] = {32, 2048, 32768, 500000};
    table_begin(&table);
    for (int i = 0; i < 2 * LENGTH(counts); i++) {
        struct trial trial = {0};
        if (!problem_create(&trial, "", counts[i % LENGTH(counts)], i >= LENGTH(counts)))
            continue;
        table_measure(&trial);
        problem_free();
    }
    table_end();
}

static void all_rewrite(int step)
{
    doubles_write(forces, (MPI_Count)atoms * 3 * (SPACING + 1), step);
}

static void run_iaccumulate(void)
{
    Accrue_Request request;
    Accrue_Halo_iaccumulate(MPI_IN_PLACE, forces, vector, MPI_SUM, halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

static void run_hand_update(void)
{
    list_pack(packed, forces, owners, atoms, 3);
    doubles_swap(packed, ghosts, 3 * atoms);
}

static void run_update(void)
{
    Accrue_Halo_update(forces, forces, vector, halo);
}

static void run_iupdate(void)
{
    Accrue_Request request;
    Accrue_Halo_iupdate(forces, forces, vector, halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

/* As fields, the same memory holds three arrays of one double an atom. */
static double *field(int k)
{
    return forces + (ptrdiff_t)k * (SPACING + 1) * atoms;
}

static void run_hand_fields(void)
{
    const ptrdiff_t length = atoms;
    for (int k = 0; k < FIELDS; k++)
        memcpy(packed + k * length, field(k) + SPACING * length, (size_t)length * sizeof(double));
    doubles_swap(packed, scratch, FIELDS * atoms);
    for (int k = 0; k < FIELDS; k++)
        list_add(field(k), scratch + k * length, owners, atoms, 1);
}

static void run_fields(void)
{
    void *const fields[FIELDS] = {field(0), field(1), field(2)};
    Accrue_Halo_accumulate_fields(FIELDS, fields, MPI_DOUBLE, MPI_SUM, halo);
}

static void run_ifields(void)
{
    void *const fields[FIELDS] = {field(0), field(1), field(2)};
    Accrue_Request request;
    Accrue_Halo_iaccumulate_fields(FIELDS, fields, MPI_DOUBLE, MPI_SUM, halo, &request);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
}

void survey_halos(void)
{
    static const struct {
        const char *prefix;
        void (*hand)(void), (*accrue)(void);
    } calls[] = {
        {"iaccumulate, ", run_hand, run_iaccumulate}, {"update, ", run_hand_update, run_update},
        {"iupdate, ", run_hand_update, run_iupdate},  {"fields, ", run_hand_fields, run_fields},
        {"ifields, ", run_hand_fields, run_ifields},
    };
    for (int i = 0; i < 2 * LENGTH(calls); i++) {
        struct trial trial = {.rewrite = all_rewrite};
        if (!problem_create(&trial, calls[i / 2].prefix, i % 2 ? 20000 : 50, false))
            continue;
        trial.result = forces;
        trial.result_bytes = (SPACING + 1) * trial.bytes;
        survey_measure(&trial, calls[i / 2].hand, NULL, calls[i / 2].accrue);
        problem_free();
    }
}
