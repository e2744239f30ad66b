/* How a datatype was made, in one form for MPI's int and large-count constructors. */
#ifndef ACCRUE_DATA_CONTENTS_H
#define ACCRUE_DATA_CONTENTS_H

#include <mpi.h>
#include <stdint.h>

struct contents {
    int combiner;
    int64_t *numbers; /* the constructor's arguments, in order, with its arrays written out */
    MPI_Datatype *types;
    int64_t type_count;
};

/* Free it even if this fails. */
int contents_get(MPI_Datatype type, struct contents *contents);
void contents_free(struct contents *contents);

#endif
