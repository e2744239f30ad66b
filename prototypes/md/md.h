/* Lennard-Jones molecular dynamics in a periodic cube, in reduced units. ghosts.c is the part that
 * uses Accrue. */
#ifndef ACCRUE_PROTOTYPES_MD_H
#define ACCRUE_PROTOTYPES_MD_H

#include "../support.h"

#include <accrue.h>

#define CUTOFF 2.5
/* Lists hold every pair within REACH, which leaves room for atoms to move between rebuilds. */
#define REACH 3.0
#define DENSITY 0.8442
#define LATTICE 1.6795961913825073 /* the edge of a cell of four atoms at that density */

enum { REBUILD_STEPS = 20, PAIRS_AN_ATOM = 60 /* that there is room for, on average */ };

enum way { BY_HAND, BY_ACCRUE };

/* The exchange along one axis. End 0 is the low one. */
struct stage {
    /* Atoms ghosts[e] .. ghosts[e + 1] are copies from the neighbour at end e. */
    int ghosts[3];
    /* The neighbour at the other end copies my atoms border[offsets[e] .. offsets[e + 1]). */
    int *border, offsets[3];
    double shifts[2][3]; /* for each of those two lists, as it crosses the cube's wall */
    Accrue_Halo halo;
};

/* One rank's part. Its own atoms come first in each array, and then the ghosts. */
struct system {
    struct ranks ranks;
    enum way way;
    double edge, low[3], high[3];
    int owned, atoms, capacity;
    double (*position)[3], (*velocity)[3], (*force)[3];
    int *first_pair, *pairs; /* atom i meets pairs[first_pair[i] .. first_pair[i + 1]) */
    struct stage stages[3];
    double (*outgoing)[3], (*incoming)[3]; /* for hand-written messages */
};

/* A face-centred crystal of cells^3 cells, hot enough to melt. The same on any number of ranks. */
void system_create(struct system *system, MPI_Comm comm, enum way way, int cells);
void system_free(struct system *system);
/* Hands atoms that have left this rank's box to their new owners. */
void system_migrate(struct system *system);
/* What to add to a coordinate that comes from the neighbour at one end: the period, or 0. */
double system_shift(const struct system *system, int axis, int end);

void ghosts_create(struct system *system);
void ghosts_free(struct system *system);
/* Chooses the ghosts afresh, and gives them their positions. */
void ghosts_rebuild(struct system *system);
void ghosts_update_positions(struct system *system);
void ghosts_return_forces(struct system *system);

void pairs_rebuild(struct system *system);
/* Sets the forces on owned atoms and ghosts, and returns this rank's potential energy. */
double pairs_compute_forces(struct system *system);

#endif
