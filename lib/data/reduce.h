/* A reducer is an op made ready for one datatype: buffer = incoming op buffer. */
#ifndef ACCRUE_DATA_REDUCE_H
#define ACCRUE_DATA_REDUCE_H

#include "data/view.h"

struct reducer {
    bool needs_mpi; /* goes through MPI_Reduce_local, so only inside a user's call */
    bool replaces;  /* MPI_REPLACE */
    bool swapped;   /* a user op that gives buffer = buffer op incoming */
    bool is_kept;

    int code;                    /* the kernel's */
    const struct kernel *kernel; /* NULL for a user op */
    int64_t unit;                /* it takes whole multiples of this many bytes */
    MPI_Op op;
    MPI_Datatype type;   /* for a user op: the user's handle, or null if it is predefined */
    MPI_Datatype keeper; /* a type built on `type`, which keeps it alive, or null */
};

/* OP_COUNT for any but a predefined op that reduces. */
enum op op_from_handle(MPI_Op handle);

/* Checks the pair. `prefer_mpi` is ACCRUE_KERNELS=mpi. Called without the lock. */
int reducer_init(struct reducer *reducer, MPI_Op op, MPI_Datatype type, const struct layout *layout,
                 bool prefer_mpi);

/* Keeps a user op and its datatype's handle valid even if the user frees them, until reducer_drop,
   which is harmless without it. Both are called without the lock. */
int reducer_keep(struct reducer *reducer);
void reducer_drop(struct reducer *reducer);

/* Its operands can be swapped, bit for bit. */
static inline bool reducer_has_mirror(const struct reducer *reducer)
{
    return reducer->kernel && !reducer->needs_mpi && reducer->kernel->mirror;
}

/* The shape of one element whose blocks the reducer's kernel takes. */
static inline const struct shape *reducer_shape(const struct reducer *reducer,
                                                const struct layout *layout)
{
    return reducer->replaces ? layout->shape : layout->value_shape;
}

/* Reduces whole units into bytes [from, from + bytes) of the packed view. Under the lock. */
int reducer_apply(const struct reducer *reducer, const struct view *view, int64_t from,
                  const char *data, int64_t bytes);

/* The same for the first `bytes` of one unit, where a message ends. `data` has room for all of it.
 */
int reducer_apply_partly(const struct reducer *reducer, const struct view *view, int64_t from,
                         char *data, int64_t bytes);

/* The instruction set that the kernels use in this process. */
const char *reducer_instruction_set(void);

#endif
