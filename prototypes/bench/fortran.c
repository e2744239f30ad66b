/* What the Fortran binding costs: the same calls from C, here, and from fortran_calls.f90. */
#include "bench.h"

enum { MOST = 1 << 17 };

void fortran_begin(double *source, double *result, int count, int partner, MPI_Fint comm,
                   MPI_Fint window);
void fortran_end(void);
void fortran_sendrecv(void), fortran_nonblocking(void), fortran_halo(void), fortran_set_lists(void),
    fortran_indexed(void), fortran_notify(void);

static int n, offsets[2], in_order[MOST], scattered[MOST];

static void c_sendrecv(struct workspace *own)
{
    MPIX_Sendrecv_accumulate(own->source, n, MPI_DOUBLE, peer, 0, own->result, n, MPI_DOUBLE,
                             MPI_SUM, peer, 0, own->comm, MPI_STATUS_IGNORE);
}

static void c_nonblocking(struct workspace *own)
{
    Accrue_Request requests[2];
    MPIX_Irecv_accumulate(own->result, n, MPI_DOUBLE, MPI_SUM, peer, 0, own->comm, &requests[0]);
    MPIX_Isend_accumulate(own->source, n, MPI_DOUBLE, peer, 0, own->comm, &requests[1]);
    Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void c_halo(struct workspace *own)
{
    Accrue_Halo_accumulate(own->source, own->result, MPI_DOUBLE, MPI_SUM, own->halo);
}

static void c_set_lists(struct workspace *own)
{
    Accrue_Halo_set_lists(offsets, in_order, offsets, scattered, own->halo);
    c_halo(own);
}

static void c_indexed(struct workspace *own)
{
    Accrue_Accumulate_indexed(own->source, n, MPI_DOUBLE, peer, 0, scattered, MPI_SUM, own->window);
    Accrue_Win_fence(own->window);
}

static void c_notify(struct workspace *own)
{
    Accrue_Accumulate_notify(own->source, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, MPI_SUM, 0,
                             own->window);
    Accrue_Win_wait_notify(0, 1, own->window);
}

static const struct call {
    const char *name;
    enum route route;
    action *c;
    void (*fortran)(void);
} calls[] =
    {
        {"host Sendrecv", HOST, c_sendrecv, fortran_sendrecv},
        {"Sendrecv", ENGINE, c_sendrecv, fortran_sendrecv},
        {"Irecv and Isend", ENGINE, c_nonblocking, fortran_nonblocking},
        {"Halo_accumulate", ENGINE, c_halo, fortran_halo},
        {"Halo_set_lists and accumulate", ENGINE, c_set_lists, fortran_set_lists},
        {"Accumulate_indexed", ENGINE, c_indexed, fortran_indexed},
        {"Accumulate_notify", ENGINE, c_notify, fortran_notify},
},
  *call;

static void run_fortran(struct workspace *own)
{
    (void)own;
    call->fortran();
}

/* C is the baseline, so it is the one with a scratch buffer. */
static void language_open(struct workspace *own)
{
    if (own->scratch)
        Accrue_Halo_create(1, &peer, offsets, in_order, 1, &peer, offsets, scattered, MPI_INFO_NULL,
                           MPI_COMM_WORLD, &own->halo);
    else
        fortran_begin(own->source, own->result, n, peer, MPI_Comm_c2f(own->comm),
                      MPI_Win_c2f(own->window));
}

void suite_fortran(void)
{
    static const int counts[] = {3, 1024, MOST};
    struct trial trial = {
        .group = "against C", .window = CREATED, .open = language_open, .small_pages = true};
    for (int k = 0; k < LENGTH(calls) * LENGTH(counts); k++) {
        call = &calls[k / LENGTH(counts)];
        n = offsets[1] = counts[k % LENGTH(counts)];
        if (!trial_select(&trial, doubles_bytes(n), "%s %s", call->name,
                          size_text(doubles_bytes(n))))
            continue;
        for (int i = 0; i < n; i++) {
            in_order[i] = i;
            scattered[i] = i * 37 % n;
        }
        trial_run(&trial,
                  (struct contender[]){{"C", BASELINE, call->route, .run = call->c},
                                       {"Fortran", SUBJECT, call->route, .run = run_fortran},
                                       {0}});
        fortran_end();
    }
}
