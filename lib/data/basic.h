/* The layouts of MPI's predefined datatypes, which all others are built from. */
#ifndef ACCRUE_DATA_BASIC_H
#define ACCRUE_DATA_BASIC_H

#include "data/layout.h"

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

#endif
