/* The predefined datatypes and ops, as plain scalar C. */
#ifndef ACCRUE_TESTS_DATA_ORACLE_H
#define ACCRUE_TESTS_DATA_ORACLE_H

#include "harness/harness.h"

enum operation {
    SUM,
    PROD,
    MAX,
    MIN,
    LAND,
    LOR,
    LXOR,
    BAND,
    BOR,
    BXOR,
    MAXLOC,
    MINLOC,
    OPERATIONS
};

/* A C type. Its functions work on one value, at any address. */
struct scalar {
    size_t size;
    void (*pick)(struct rng *rng, char *value); /* often an extreme */
    void (*combine)(enum operation operation, const char *in, char *buf);
    void (*tidy)(char *value); /* clears padding, and makes all NaNs alike */
};

struct predefined {
    MPI_Datatype type;
    unsigned operations; /* a bit for each that MPI defines */
    const char *name;
    const struct scalar *scalar;
};

/* Fills `types` with those that this MPI has, and says how many. */
enum { PREDEFINED_MAX = 96 };
int predefined_list(struct predefined types[PREDEFINED_MAX]);

MPI_Op operation_handle(enum operation operation);
const char *operation_name(enum operation operation);

#endif
