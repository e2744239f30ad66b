/* What the Fortran binding costs: the same calls from C, here, and from fortran_calls.f90. */
#include "bench.h"

#include <stdlib.h>

enum { MOST = 1 << 17, UPDATES = 64 };

/* type(job) in fortran_calls.f90. */
struct job {
    double *terms, *sums;
    int count, peer;
    MPI_Fint comm, win;
};

void fortran_begin(const struct job *job);
void fortran_end(void);
void fortran_sendrecv(void);
void fortran_send_recv(void);
void fortran_nonblocking(void);
void fortran_halo_accumulate(void);
void fortran_halo_update(void);
void fortran_halo_set_lists(void);
void fortran_accumulate(void);
void fortran_indexed(void);
void fortran_notify(void);

static struct job job;
static MPI_Comm comm;
static MPI_Win win;
static Accrue_Halo halo;
static int offsets[2], in_order[MOST], scattered[MOST];

static void c_sendrecv(void)
{
    MPIX_Sendrecv_accumulate(job.terms, job.count, MPI_DOUBLE, peer, 0, job.sums, job.count,
                             MPI_DOUBLE, MPI_SUM, peer, 0, comm, MPI_STATUS_IGNORE);
}

static void c_send_recv(void)
{
    if (peer == 1)
        MPIX_Send_accumulate(job.terms, job.count, MPI_DOUBLE, peer, 0, comm);
    MPIX_Recv_accumulate(job.sums, job.count, MPI_DOUBLE, MPI_SUM, peer, 0, comm,
                         MPI_STATUS_IGNORE);
    if (peer == 0)
        MPIX_Send_accumulate(job.terms, job.count, MPI_DOUBLE, peer, 0, comm);
}

static void c_nonblocking(void)
{
    Accrue_Request requests[2];
    MPIX_Irecv_accumulate(job.sums, job.count, MPI_DOUBLE, MPI_SUM, peer, 0, comm, &requests[0]);
    MPIX_Isend_accumulate(job.terms, job.count, MPI_DOUBLE, peer, 0, comm, &requests[1]);
    Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void c_halo_accumulate(void)
{
    Accrue_Halo_accumulate(job.terms, job.sums, MPI_DOUBLE, MPI_SUM, halo);
}

static void c_halo_update(void)
{
    Accrue_Halo_update(job.terms, job.sums, MPI_DOUBLE, halo);
}

static void c_halo_set_lists(void)
{
    Accrue_Halo_set_lists(offsets, in_order, offsets, scattered, halo);
    c_halo_accumulate();
}

static void c_accumulate(void)
{
    for (int i = 0; i < UPDATES; i++)
        Accrue_Accumulate(job.terms, job.count, MPI_DOUBLE, peer, 0, job.count, MPI_DOUBLE, MPI_SUM,
                          win);
    Accrue_Win_flush(peer, win);
}

static void c_indexed(void)
{
    Accrue_Accumulate_indexed(job.terms, job.count, MPI_DOUBLE, peer, 0, scattered, MPI_SUM, win);
    Accrue_Win_fence(win);
}

static void c_notify(void)
{
    Accrue_Accumulate_notify(job.terms, job.count, MPI_DOUBLE, peer, 0, job.count, MPI_DOUBLE,
                             MPI_SUM, 0, win);
    Accrue_Win_wait_notify(0, 1, win);
}

static const struct pattern {
    const char *name;
    void (*c)(void), (*fortran)(void);
    bool on_host;
    int operations;
} patterns[] = {
    {"Sendrecv, host", c_sendrecv, fortran_sendrecv, true, 1},
    {"Sendrecv", c_sendrecv, fortran_sendrecv, false, 1},
    {"Send, Recv", c_send_recv, fortran_send_recv, false, 1},
    {"Irecv, Isend, Waitall", c_nonblocking, fortran_nonblocking, false, 1},
    {"Halo_accumulate", c_halo_accumulate, fortran_halo_accumulate, false, 1},
    {"Halo_update", c_halo_update, fortran_halo_update, false, 1},
    {"Halo_set_lists, accumulate", c_halo_set_lists, fortran_halo_set_lists, false, 1},
    {"Accumulate", c_accumulate, fortran_accumulate, false, UPDATES},
    {"Accumulate_indexed, fence", c_indexed, fortran_indexed, false, 1},
    {"Accumulate_notify, wait", c_notify, fortran_notify, false, 1},
};

static const struct table table = {
    .name = "fortran",
    .title = "The same calls from C and through accrue_f08, in microseconds.",
    .contenders = {{.name = "C", .role = BASELINE}, {.name = "Fortran", .role = SUBJECT}}};

static void case_measure(const struct pattern *pattern, int count)
{
    struct trial trial = {.result = job.sums,
                          .result_bytes = doubles_bytes(count),
                          .operations = pattern->operations};
    if (!trial_select(&trial, doubles_bytes(count), "%s, %s", pattern->name,
                      size_text(doubles_bytes(count))))
        return;
    comm = pattern->on_host ? MPI_COMM_WORLD : engine_comm();
    job.comm = MPI_Comm_c2f(comm);
    job.count = offsets[1] = count;
    for (int i = 0; i < count; i++) {
        in_order[i] = i;
        scattered[i] = i * 37 % count;
    }
    Accrue_Halo_create(1, &peer, offsets, in_order, 1, &peer, offsets, scattered, MPI_INFO_NULL,
                       MPI_COMM_WORLD, &halo);
    fortran_begin(&job);

    struct contender contenders[] = {table.contenders[0], table.contenders[1]};
    contenders[0].run = pattern->c;
    contenders[1].run = pattern->fortran;
    double times[LENGTH(contenders)];
    trial_measure(&trial, contenders, LENGTH(contenders), times);
    table_add(&trial, times);

    fortran_end();
    Accrue_Halo_free(&halo);
}

void suite_fortran(void)
{
    job.peer = peer;
    job.terms = memory_allocate(MOST, sizeof(double));
    job.sums = memory_allocate(MOST, sizeof(double));
    doubles_write(job.terms, MOST, 0);
    MPI_Win_create(job.sums, doubles_bytes(MOST), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD,
                   &win);
    Accrue_Win_attach(win, MPI_COMM_WORLD);
    job.win = MPI_Win_c2f(win);

    static const int counts[] = {3, 1024, MOST};
    table_begin(&table);
    for (int i = 0; i < LENGTH(patterns); i++)
        for (int k = 0; k < LENGTH(counts); k++)
            case_measure(&patterns[i], counts[k]);
    table_end();

    Accrue_Win_detach(win);
    MPI_Win_free(&win);
    free(job.sums);
    free(job.terms);
}
