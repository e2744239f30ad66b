/* A layout is an MPI datatype, flattened once into strided runs. */
#ifndef ACCRUE_DATA_DATATYPE_H
#define ACCRUE_DATA_DATATYPE_H

#include "data/kernel.h"
#include "data/shape.h"
#include "util/base.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Immutable and counted. Data travels packed: `size` bytes an element, as MPI_Pack gives them. */
struct layout {
    int64_t size;
    int64_t extent;
    int64_t true_lb, true_ub; /* the bytes that one element touches */
    bool dense;               /* any number of elements are one block, which starts at true_lb */
    bool predefined;          /* lives for ever, so counting it is free */
    bool is_compact;          /* the head of a struct compact_layout */

    unsigned ops;               /* a bit for each `enum op` that applies */
    enum value value;           /* what its basic type holds */
    MPI_Datatype type;          /* of a predefined layout */
    const struct layout *basic; /* the one predefined type that it is made of, or NULL */
    int64_t lb;
    const struct shape *shape;
    const struct shape *value_shape; /* the same, but a value with a hole in it is one block */
};

/* For scratch copies of an array's elements, with their values side by side. It is not counted, and
   lasts no longer than `original`. */
struct compact_layout {
    struct layout layout;
    const struct layout *original;
    const char *array;
    struct shape shape, value_shape;
};

/* Kernels need values laid out as in an array, and a user op gets a copy in the original layout. */
void layout_compact(struct compact_layout *compact, const struct layout *original,
                    const char *array, bool for_kernel);

/* For MPI_DATATYPE_NULL with a count of 0, which MPICH accepts. */
extern const struct layout layout_of_nothing;

/* Gives a counted reference, which outlives MPI_Type_free. `name` is the argument's name, for the
   error. It is called inside a user's call, after lifetime_begin and without the lock. Any
   thread may count. */
int layout_get(MPI_Datatype type, const char *name, const struct layout **layout);
void layout_retain(const struct layout *layout);
void layout_release(const struct layout *layout);

/* NULL unless it is predefined, and layout_get has given it lately. */
const struct layout *layout_if_predefined(MPI_Datatype type);

/* ---- The layouts of MPI's predefined datatypes, which all others are built from ---- */

/* The standard's groups of types, as the ops that it defines for each. */
enum family {
    FAMILY_OPAQUE,
    FAMILY_SIGNED,
    FAMILY_UNSIGNED,
    FAMILY_FORTRAN_INTEGER, /* and the types that all languages share */
    FAMILY_LOGICAL,
    FAMILY_BYTE,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_FORTRAN_REAL, /* these two differ in what 16 bytes hold */
    FAMILY_FORTRAN_COMPLEX,
    FAMILY_REAL_AND_INT,
    FAMILY_INTEGER_AND_INT,
    FAMILY_TWO_REALS,
    FAMILY_TWO_INTEGERS,
    FAMILY_COUNT
};

struct basic_row {
    MPI_Datatype type;
    enum family family;
    const char *name;
};

extern const struct basic_row basic_rows[];
extern const int basic_row_count;

/* Enters every predefined type that has a name. */
int basics_load(void);

/* NULL unless it was entered. */
const struct layout *basic_find(MPI_Datatype type);

/* The same, but enters a type that is new: one from MPI_Type_create_f90_*, or an extension. */
int basic_get(MPI_Datatype type, enum family family, const struct layout **layout);

const char *basic_name(const struct layout *layout);

/* ---- Flattening ---- */

/* Owns the memory that the shapes of one datatype point to. All zeros is empty. */
struct arena {
    struct allocation *allocations;
};

void arena_free(struct arena *arena);

struct flattening {
    struct arena *arena;
    bool whole_values; /* builds on the basic types' value_shape */

    const struct layout *basic; /* the last basic type that it met */
    bool mixed;                 /* it met more than one */
};

int flatten(struct flattening *flattening, MPI_Datatype type, struct shape *shape);

#endif
