/* A spectral-element mesh, and the maps with which a code sums its shared points by hand. */
#ifndef ACCRUE_PROTOTYPES_MESH_H
#define ACCRUE_PROTOTYPES_MESH_H

#include "support.h"

/* This rank's cube of side^3 elements, with `order` + 1 points along each edge of one. The ranks'
 * cubes are stacked along z. The point (x, y, z) has the id x + edge (y + edge z). */
struct mesh {
    int order, side, edge;
    int entries;  /* element by element, so that a point has a copy in each that touches it */
    int64_t *ids; /* for free() */
};

struct mesh mesh_create(int order, int side, bool shuffled);

/* In gslib's manner: a point's copies are gathered into the first, that is exchanged, and it is
 * scattered to the others. */
struct gather_scatter {
    int *map; /* for each point with several copies, their indices and then -1 */
    ptrdiff_t length;
    int *faces[2]; /* the first copies on the lowest and the highest plane, by id */
    int face_points;
};

/* The map takes the points in order of id, or else of their first copies. */
struct gather_scatter gather_scatter_create(const struct mesh *mesh, bool by_id);
void gather_scatter_free(struct gather_scatter *maps);

/* An entry is 1 or 3 doubles wide. */
void copies_gather(double *array, const struct gather_scatter *maps, int width);
void copies_scatter(double *array, const struct gather_scatter *maps, int width);

#endif
