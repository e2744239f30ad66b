/* Half neighbour lists and the forces between the pairs in them. Each pair is computed once, on
 * one rank, which is why the force on a ghost has to go back to its owner. */
#include "md.h"

#include <stdlib.h>
#include <string.h>

/* Chains of the atoms in cubes at least REACH wide, which cover the box and its ghosts. */
struct bins {
    int shape[3];
    int *head, *next; /* an atom's number plus one; 0 ends a chain */
};

static void bin_locate(const struct system *system, const struct bins *bins, int atom, int place[3])
{
    for (int d = 0; d < 3; d++) {
        const double width = system->high[d] - system->low[d] + 2 * REACH;
        const int bin =
            (int)((system->position[atom][d] - system->low[d] + REACH) / width * bins->shape[d]);
        place[d] = bin < 0 ? 0 : bin < bins->shape[d] ? bin : bins->shape[d] - 1;
    }
}

/* NULL outside the bins. */
static int *bin_head(const struct bins *bins, const int place[3])
{
    int index = 0;
    for (int d = 0; d < 3; d++) {
        if (place[d] < 0 || place[d] >= bins->shape[d])
            return NULL;
        index = index * bins->shape[d] + place[d];
    }
    return &bins->head[index];
}

static struct bins bins_create(const struct system *system)
{
    struct bins bins;
    int count = 1;
    for (int d = 0; d < 3; d++) {
        bins.shape[d] = (int)((system->high[d] - system->low[d]) / REACH) + 2;
        count *= bins.shape[d];
    }
    bins.head = memory_allocate(count, sizeof(int));
    bins.next = memory_allocate(system->atoms, sizeof(int));
    for (int i = system->atoms - 1; i >= 0; i--) {
        int place[3];
        bin_locate(system, &bins, i, place);
        int *head = bin_head(&bins, place);
        bins.next[i] = *head;
        *head = i + 1;
    }
    return bins;
}

static double distance_squared(const double a[3], const double b[3], double apart[3])
{
    for (int d = 0; d < 3; d++)
        apart[d] = a[d] - b[d];
    return apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
}

/* Two ranks see a pair with a ghost, and it belongs to the one whose own atom is lower. */
static bool pair_is_mine(const struct system *system, int i, int j)
{
    double apart[3];
    if (j <= i ||
        distance_squared(system->position[j], system->position[i], apart) >= REACH * REACH)
        return false;
    return j < system->owned || (apart[2] != 0   ? apart[2]
                                 : apart[1] != 0 ? apart[1]
                                                 : apart[0]) > 0;
}

void pairs_rebuild(struct system *system)
{
    const struct bins bins = bins_create(system);
    int count = 0;
    for (int i = 0; i < system->owned; i++) {
        int home[3];
        bin_locate(system, &bins, i, home);
        for (int near = 0; near < 27; near++) {
            const int place[3] = {home[0] + near / 9 - 1, home[1] + near / 3 % 3 - 1,
                                  home[2] + near % 3 - 1};
            const int *head = bin_head(&bins, place);
            for (int link = head ? *head : 0; link; link = bins.next[link - 1]) {
                if (!pair_is_mine(system, i, link - 1))
                    continue;
                if (count == system->capacity * PAIRS_AN_ATOM)
                    world_fail("more than %d pairs in one box", count);
                system->pairs[count++] = link - 1;
            }
        }
        system->first_pair[i + 1] = count;
    }
    free(bins.next);
    free(bins.head);
}

static double potential(double inverse_sixth)
{
    return 4 * inverse_sixth * (inverse_sixth - 1);
}

double pairs_compute_forces(struct system *system)
{
    /* Shifted to zero at the cutoff, so that the energy does not jump there. */
    const double cutoff2 = CUTOFF * CUTOFF, shift = potential(1 / (cutoff2 * cutoff2 * cutoff2));
    double energy = 0;
    memset(system->force, 0, (size_t)system->atoms * sizeof system->force[0]);
    for (int i = 0; i < system->owned; i++) {
        for (int pair = system->first_pair[i]; pair < system->first_pair[i + 1]; pair++) {
            const int j = system->pairs[pair];
            double apart[3];
            const double r2 = distance_squared(system->position[i], system->position[j], apart);
            if (r2 >= cutoff2)
                continue;
            const double inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
            const double scale = 48 * inverse6 * (inverse6 - 0.5) * inverse2;
            for (int d = 0; d < 3; d++) {
                system->force[i][d] += scale * apart[d];
                system->force[j][d] -= scale * apart[d];
            }
            energy += potential(inverse6) - shift;
        }
    }
    return energy;
}
