/* A reducer is an op made ready for one datatype: buffer = incoming op buffer. */
#ifndef ACCRUE_DATA_REDUCER_H
#define ACCRUE_DATA_REDUCER_H

#include "data/layout.h"

struct reducer {
    bool needs_mpi; /* goes through MPI_Reduce_local, so only inside a user's call */
    bool replaces;  /* MPI_REPLACE */
    bool symmetric; /* swapping the operands gives the same bits */
};

/* Checks the pair. `prefer_mpi` is ACCRUE_KERNELS=mpi. Called without the lock. */
int reducer_init(struct reducer *reducer, MPI_Op op, MPI_Datatype type, const struct layout *layout,
                 bool prefer_mpi);

/* For a reducer that outlives the user's call: keeps a user op's datatype handle valid past
   MPI_Type_free, until reducer_drop_type. Both are called without the lock. */
int reducer_keep_type(struct reducer *reducer);
void reducer_drop_type(struct reducer *reducer);

/* The instruction set that the kernels use in this process. */
const char *reducer_instruction_set(void);

#endif
