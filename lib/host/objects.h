/* The program's ops and windows, where MPI gives a library no hold on them. Without the lock. */
#ifndef ACCRUE_HOST_OBJECTS_H
#define ACCRUE_HOST_OBJECTS_H

#include <mpi.h>
#include <stddef.h>

/* While a user op is held, MPI_Op_free on it is put off, as MPI does for its own operations. */
int op_hold(MPI_Op op);
void op_release(MPI_Op op);

/* From now on, `callback` runs at the start of every MPI_Win_free, while the window is whole. */
void window_on_free(void (*callback)(MPI_Win win));

/* Refuses a window whose MPI_WIN_BASE, given here, may not be where its memory starts. */
int window_check_base(const void *base, size_t bytes);

#endif
