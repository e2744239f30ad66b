/* The calls to PETSc. */
#include "forest.h"

#include "bench.h"

#ifdef HAVE_PETSC

#include <petscsf.h>
#include <stdlib.h>

static PetscSF forest;
static PetscSFNode *remotes;

static void petsc_check(PetscErrorCode code)
{
    if (code)
        world_fail("PETSc failed with code %d", (int)code);
}

static int petsc_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    return PetscFinalize() ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void petsc_start(void)
{
    if (PetscInitializeCalled)
        return;
    petsc_check(PetscInitializeNoArguments());
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, petsc_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

void forest_build(int nowned, int nghosts, const int owners[])
{
    petsc_start();
    if (!remotes) {
        remotes = memory_allocate(nghosts, sizeof *remotes);
        for (int i = 0; i < nghosts; i++)
            remotes[i] = (PetscSFNode){.rank = peer, .index = owners[i]};
    }
    petsc_check(PetscSFDestroy(&forest));
    petsc_check(PetscSFCreate(PETSC_COMM_WORLD, &forest));
    petsc_check(PetscSFSetGraph(forest, nowned, nghosts, NULL, PETSC_USE_POINTER, remotes,
                                PETSC_USE_POINTER));
    petsc_check(PetscSFSetUp(forest));
}

void forest_reduce(const double *ghosts, double *owned, MPI_Datatype entry)
{
    petsc_check(PetscSFReduceBegin(forest, entry, ghosts, owned, MPI_SUM));
    petsc_check(PetscSFReduceEnd(forest, entry, ghosts, owned, MPI_SUM));
}

void forest_free(void)
{
    if (forest)
        petsc_check(PetscSFDestroy(&forest));
    free(remotes);
    remotes = NULL;
}

#endif
