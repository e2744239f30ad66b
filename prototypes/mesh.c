/* Numbers a mesh, and sums the copies of its points inside a rank. */
#include "mesh.h"

#include <stdlib.h>

struct mesh mesh_create(int order, int side, bool shuffled)
{
    const int n = order + 1, elements = side * side * side, edge = side * order + 1;
    const struct mesh mesh = {order, side, edge, elements * n * n * n,
                              memory_allocate((MPI_Count)elements * n * n * n, sizeof(int64_t))};
    int *places = memory_allocate(elements, sizeof(int));
    for (int e = 0; e < elements; e++) {
        const int other = shuffled ? (int)(random_bits((uint64_t)e) % ((uint64_t)e + 1)) : e;
        places[e] = places[other];
        places[other] = e;
    }
    int64_t *id = mesh.ids;
    for (int e = 0; e < elements; e++) {
        const int64_t x = places[e] % side, y = places[e] / side % side;
        const int64_t z = places[e] / side / side + (int64_t)world_rank() * side;
        for (int p = 0; p < n * n * n; p++)
            *id++ =
                x * order + p % n + edge * (y * order + p / n % n + edge * (z * order + p / n / n));
    }
    free(places);
    return mesh;
}

struct gather_scatter gather_scatter_create(const struct mesh *mesh, bool by_id)
{
    const int plane = mesh->edge * mesh->edge, points = plane * mesh->edge;
    const int64_t lowest = (int64_t)world_rank() * (points - plane);
    /* Each point's copies are chained. Links are indices plus one, so that 0 is the end. */
    int *firsts = memory_allocate(points, sizeof(int));
    int *nexts = memory_allocate(mesh->entries, sizeof(int));
    for (int i = mesh->entries - 1; i >= 0; i--) {
        nexts[i] = firsts[mesh->ids[i] - lowest];
        firsts[mesh->ids[i] - lowest] = i + 1;
    }
    struct gather_scatter maps = {.map = memory_allocate(mesh->entries * 3L / 2 + 1, sizeof(int)),
                                  .face_points = plane};
    for (int i = 0; i < (by_id ? points : mesh->entries); i++) {
        const int first = firsts[by_id ? i : mesh->ids[i] - lowest] - 1;
        if (!nexts[first] || (!by_id && first != i))
            continue;
        for (int copy = first; copy >= 0; copy = nexts[copy] - 1)
            maps.map[maps.length++] = copy;
        maps.map[maps.length++] = -1;
    }
    for (int end = 0; end < 2; end++) {
        maps.faces[end] = memory_allocate(plane, sizeof(int));
        for (int i = 0; i < plane; i++)
            maps.faces[end][i] = firsts[end * (points - plane) + i] - 1;
    }
    free(nexts);
    free(firsts);
    return maps;
}

void gather_scatter_free(struct gather_scatter *maps)
{
    free(maps->map);
    free(maps->faces[0]);
    free(maps->faces[1]);
}

/* Compiled apart for each width and direction. */
static inline __attribute__((always_inline)) void
map_walk(double *array, const struct gather_scatter *maps, ptrdiff_t width, bool gathers)
{
    for (const int *next = maps->map, *end = next + maps->length; next < end; next++) {
        double *first = array + width * *next++, sum[3];
        for (int v = 0; v < width; v++)
            sum[v] = first[v];
        do {
            double *copy = array + width * *next++;
            for (int v = 0; v < width; v++) {
                if (gathers)
                    sum[v] += copy[v];
                else
                    copy[v] = sum[v];
            }
        } while (*next >= 0);
        for (int v = 0; gathers && v < width; v++)
            first[v] = sum[v];
    }
}

void copies_gather(double *array, const struct gather_scatter *maps, int width)
{
    if (width == 1)
        map_walk(array, maps, 1, true);
    else
        map_walk(array, maps, 3, true);
}

void copies_scatter(double *array, const struct gather_scatter *maps, int width)
{
    if (width == 1)
        map_walk(array, maps, 1, false);
    else
        map_walk(array, maps, 3, false);
}
