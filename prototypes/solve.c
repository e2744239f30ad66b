/* Solves u - div grad u = f by conjugate gradients on a spectral-element mesh, with no flux through
 * the walls. Each product is summed over shared points while the interior elements are computed,
 * once in gslib's manner and once by a halo.
 *
 * usage: mpiexec -n N solve [ORDER [SIDE]]          Each rank has a unit cube of SIDE^3 elements.
 */
#include "mesh.h"

#include <accrue.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_POINTS = 12, MAX_ITERATIONS = 5000 };

static struct mesh mesh;
static int n, volume, elements; /* an element has n^3 points */
static double nodes[MAX_POINTS], masses[MAX_POINTS], stiffness[MAX_POINTS][MAX_POINTS];

/* ---- One element ---- */

/* The Legendre polynomial of the mesh's order, and the one before it. */
static double legendre(double x, double *before)
{
    double value = 1;
    *before = 0;
    for (int k = 0; k < mesh.order; k++) {
        const double next = ((2 * k + 1) * x * value - k * *before) / (k + 1);
        *before = value;
        value = next;
    }
    return value;
}

/* Gauss-Lobatto points on an edge of length 1 / side, and the 1-D operators on them. */
static void basis_create(void)
{
    double x[MAX_POINTS], values[MAX_POINTS], slopes[MAX_POINTS][MAX_POINTS] = {{0}}, before;
    for (int i = 0; i < n; i++) {
        x[i] = -cos(M_PI * i / mesh.order);
        for (int newton = 0; newton < 20; newton++) {
            values[i] = legendre(x[i], &before);
            x[i] -= (x[i] * values[i] - before) / (n * values[i]);
        }
        nodes[i] = (x[i] + 1) / 2 / mesh.side;
        masses[i] = 1 / (mesh.order * n * values[i] * values[i] * mesh.side);
    }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            if (j != i)
                slopes[i][i] -= slopes[i][j] =
                    2 * mesh.side * values[i] / values[j] / (x[i] - x[j]);
    for (int p = 0; p < n * n * n; p++) {
        const int i = p % n, j = p / n % n, k = p / n / n;
        stiffness[i][j] += masses[k] * slopes[k][i] * slopes[k][j] / masses[i];
    }
}

static void element_apply(double *restrict w, const double *restrict u)
{
    for (int z = 0; z < n; z++)
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                double sum = u[x + n * (y + n * z)];
                for (int k = 0; k < n; k++)
                    sum += stiffness[x][k] * u[k + n * (y + n * z)] +
                           stiffness[y][k] * u[x + n * (k + n * z)] +
                           stiffness[z][k] * u[x + n * (y + n * k)];
                *w++ = masses[x] * masses[y] * masses[z] * sum;
            }
}

/* ---- Summing over shared points ---- */

struct way {
    void (*start)(struct way *way, double w[]), (*finish)(struct way *way, double w[]);
    bool *is_outer; /* for each element: it has a point that another rank has too */
    double exchange_seconds;

    Accrue_Halo halo;
    Accrue_Request request;

    struct gather_scatter maps;
    int neighbours[2], *copies[2], ncopies[2]; /* below and above, and every copy on that face */
    double *outgoing[2], *incoming[2];
    MPI_Request requests[4];
};

static void accrue_start(struct way *way, double w[])
{
    Accrue_Halo_iaccumulate(MPI_IN_PLACE, w, MPI_DOUBLE, MPI_SUM, way->halo, &way->request);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the other way writes through it
static void accrue_finish(struct way *way, double w[])
{
    (void)w;
    Accrue_Wait(&way->request, MPI_STATUS_IGNORE);
}

static struct way accrue_create(void)
{
    struct way way = {accrue_start, accrue_finish,
                      .is_outer = memory_allocate(elements, sizeof(bool))};
    int *boundary = memory_allocate(mesh.entries, sizeof *boundary);
    Accrue_Halo_create_shared(mesh.entries, mesh.ids, MPI_INFO_NULL, MPI_COMM_WORLD, &way.halo);
    Accrue_Halo_get_boundary(way.halo, mesh.entries, boundary);
    for (int i = 0; i < mesh.entries; i++)
        way.is_outer[i / volume] |= boundary[i];
    free(boundary);
    return way;
}

/* The same by hand. Each copy on a face is listed with its point on that face. */

// NOLINTNEXTLINE(readability-non-const-parameter)
static void hand_start(struct way *way, double w[])
{
    const int count = way->maps.face_points;
    for (int end = 0; end < 2; end++) {
        MPI_Irecv(way->incoming[end], count, MPI_DOUBLE, way->neighbours[end], 0, MPI_COMM_WORLD,
                  &way->requests[end]);
        if (way->ncopies[end] > 0)
            memset(way->outgoing[end], 0, (size_t)count * sizeof(double));
        for (const int *copy = way->copies[end], *last = copy + 2L * way->ncopies[end]; copy < last;
             copy += 2)
            way->outgoing[end][copy[1]] += w[copy[0]];
        MPI_Isend(way->outgoing[end], count, MPI_DOUBLE, way->neighbours[end], 0, MPI_COMM_WORLD,
                  &way->requests[2 + end]);
    }
}

static void hand_finish(struct way *way, double w[])
{
    MPI_Status statuses[4];
    copies_gather(w, &way->maps, 1);
    MPI_Waitall(4, way->requests, statuses);
    for (int end = 0; end < 2; end++)
        for (int i = 0; way->ncopies[end] > 0 && i < way->maps.face_points; i++)
            w[way->maps.faces[end][i]] += way->incoming[end][i];
    copies_scatter(w, &way->maps, 1);
}

static struct way hand_create(void)
{
    struct way way = {hand_start, hand_finish, .is_outer = memory_allocate(elements, sizeof(bool)),
                      .maps = gather_scatter_create(&mesh, false)};
    const int plane = way.maps.face_points;
    for (int end = 0; end < 2; end++) {
        const int other = world_rank() + 2 * end - 1;
        way.neighbours[end] = other >= 0 && other < world_size() ? other : MPI_PROC_NULL;
        way.outgoing[end] = memory_allocate(plane, sizeof(double));
        way.incoming[end] = memory_allocate(plane, sizeof(double));
        int *copy = way.copies[end] =
            memory_allocate(mesh.entries / mesh.side / n, 2 * sizeof(int));
        for (int i = 0; i < mesh.entries && way.neighbours[end] != MPI_PROC_NULL; i++) {
            if (mesh.ids[i] / plane != (int64_t)(world_rank() + end) * (mesh.edge - 1))
                continue;
            *copy++ = i;
            *copy++ = (int)(mesh.ids[i] % plane);
            way.ncopies[end]++;
            way.is_outer[i / volume] = true;
        }
    }
    return way;
}

static void way_free(struct way *way)
{
    if (way->halo != ACCRUE_HALO_NULL)
        Accrue_Halo_free(&way->halo);
    gather_scatter_free(&way->maps);
    for (int end = 0; end < 2; end++) {
        free(way->copies[end]);
        free(way->outgoing[end]);
        free(way->incoming[end]);
    }
    free(way->is_outer);
}

/* ---- The solver ---- */

static void way_sum(struct way *way, double w[])
{
    way->start(way, w);
    way->finish(way, w);
}

static void operator_apply(struct way *way, double w[], const double u[])
{
    for (int outer = 1; outer >= 0; outer--) {
        for (ptrdiff_t e = 0; e < elements; e++)
            if (way->is_outer[e] == outer)
                element_apply(w + e * volume, u + e * volume);
        /* Only so that waiting for a slower rank does not count as exchange time. */
        if (!outer)
            MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        (outer ? way->start : way->finish)(way, w);
        way->exchange_seconds += MPI_Wtime() - start;
    }
}

/* The solution is cos(pi x) cos(pi y) cos(pi z). */
static double exact_at(int entry)
{
    double product = 1;
    int64_t id = mesh.ids[entry];
    for (int d = 0; d < 3; d++, id /= mesh.edge) {
        const int64_t point = d < 2 ? id % mesh.edge : id, element = point / mesh.order;
        product *= cos(M_PI * ((double)element / mesh.side + nodes[point % mesh.order]));
    }
    return product;
}

/* A point counts once, however many copies it has. */
static double vectors_dot(const double a[], const double b[], const double weights[])
{
    double sum = 0;
    for (int i = 0; i < mesh.entries; i++)
        sum += a[i] * b[i] * weights[i];
    return world_sum(sum);
}

/* Leaves the solution in `u`, which starts as zeros, and returns the iterations. */
static int solve(struct way way, const char *name, double u[])
{
    double *r = memory_allocate(mesh.entries, 4 * sizeof(double));
    double *p = r + mesh.entries, *w = p + mesh.entries, *weights = w + mesh.entries;
    for (int i = 0; i < mesh.entries; i++) {
        r[i] = masses[i % n] * masses[i / n % n] * masses[i / n / n % n] * (1 + 3 * M_PI * M_PI) *
               exact_at(i);
        weights[i] = 1;
    }
    way_sum(&way, r);
    way_sum(&way, weights);
    for (int i = 0; i < mesh.entries; i++)
        weights[i] = 1 / weights[i];
    const double start = MPI_Wtime(), first = vectors_dot(r, r, weights);
    int iterations = 0;
    for (double norm = first, last = first; norm > 1e-22 * first && iterations < MAX_ITERATIONS;
         iterations++) {
        for (int i = 0; i < mesh.entries; i++)
            p[i] = r[i] + norm / last * p[i];
        operator_apply(&way, w, p);
        const double alpha = norm / vectors_dot(p, w, weights);
        for (int i = 0; i < mesh.entries; i++) {
            u[i] += alpha * p[i];
            r[i] -= alpha * w[i];
        }
        last = norm;
        norm = vectors_dot(r, r, weights);
    }
    times_print(name, way.exchange_seconds, MPI_Wtime() - start);
    way_free(&way);
    free(r);
    return iterations;
}

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    mesh = mesh_create(argument_count(argc, argv, 1, 5, MAX_POINTS - 1),
                       argument_count(argc, argv, 2, 6, 32), false);
    n = mesh.order + 1;
    volume = n * n * n;
    elements = mesh.entries / volume;
    basis_create();
    world_print("Conjugate gradients: %d elements of order %d on each of %d ranks\n", elements,
                mesh.order, world_size());

    double *hand = memory_allocate(mesh.entries, 2 * sizeof(double)), *accrue = hand + mesh.entries;
    solve(hand_create(), "hand-written MPI", hand);
    const int iterations = solve(accrue_create(), "Accrue", accrue);
    double difference = 0, error = 0;
    for (int i = 0; i < mesh.entries; i++) {
        difference += fabs(accrue[i] - hand[i]) / mesh.entries;
        error = fmax(error, fabs(accrue[i] - exact_at(i)));
    }
    world_print("%d iterations, largest error %.1e\n", iterations, world_max(error));

    /* Interpolation alone errs by about this. */
    const double bound = pow(M_PI / 2 / mesh.side, n) / tgamma(n + 1);
    bool right = world_check(difference < 1e-9, "Accrue agrees with hand-written MPI");
    right &= world_check(error < 3 * bound + 1e-8, "it is the solution, to the mesh's accuracy");
    free(hand);
    free(mesh.ids);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
