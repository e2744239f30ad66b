/* An access is the arguments of one call that reads or changes a window. */
#ifndef ACCRUE_RMA_ACCESS_H
#define ACCRUE_RMA_ACCESS_H

#include <mpi.h>
#include <stdbool.h>

enum access_kind {
    ACCESS_ACCUMULATE,
    ACCESS_PUT,
    ACCESS_GET, /* whose origin is given as its result */
    ACCESS_GET_ACCUMULATE,
    ACCESS_FETCH_AND_OP,
    ACCESS_SWAP
};

struct operand {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
};

/* Every member is named, or else compilers clear the whole access first, and slowly. */
#define NO_OPERAND                                                                                 \
    {                                                                                              \
        NULL, 0, MPI_DATATYPE_NULL                                                                 \
    }

struct access {
    enum access_kind kind;
    struct operand origin, result;
    int target;
    MPI_Aint disp;
    MPI_Count count; /* of the target */
    MPI_Datatype type;
    MPI_Op op;
    const void *compare;
};

struct window;

/* With the rules of MPI's own calls: a put or get moves bytes, and may fill only part of where they
   go. Without the lock. */
int window_access_as_mpi(struct window *window, const struct access *access);

#endif
