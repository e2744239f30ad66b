/* Exchanges around a ring on the host route and on the engine. Valid as C99 and as C++11. */
#include "job.h"

#include <accrue.h>
#include <stdio.h>

enum { LENGTH = 100000 };

static double mine[LENGTH], sums[LENGTH];

static int ring_exchange(MPI_Comm comm)
{
    int rank = 0, size = 0, wrong = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    const int left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int i = 0; i < LENGTH; i++) {
        mine[i] = rank + i;
        sums[i] = 1;
    }
    MPIX_Sendrecv_accumulate(mine, LENGTH, MPI_DOUBLE, right, 0, sums, LENGTH, MPI_DOUBLE, MPI_SUM,
                             left, 0, comm, MPI_STATUS_IGNORE);

    Accrue_Request requests[2] = {ACCRUE_REQUEST_NULL, ACCRUE_REQUEST_NULL};
    MPIX_Irecv_accumulate(sums, LENGTH, MPI_DOUBLE, MPI_SUM, left, 1, comm, &requests[0]);
    MPIX_Isend_accumulate(mine, LENGTH, MPI_DOUBLE, right, 1, comm, &requests[1]);
    Accrue_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < LENGTH; i++)
        wrong += sums[i] != 1 + 2 * (left + i);
    return wrong;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i];
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void keep(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

/* These two need Accrue to see the program's own calls. */
static int free_an_op_early(void)
{
    const double three = 3;
    double sum = 5;
    MPI_Op op, next;
    Accrue_Request request;
    MPI_Op_create(add, 1, &op);
    MPIX_Irecv_accumulate(&sum, 1, MPI_DOUBLE, op, 0, 9, MPI_COMM_SELF, &request);
    MPI_Op_free(&op);
    MPI_Op_create(keep, 1, &next);
    MPIX_Send_accumulate(&three, 1, MPI_DOUBLE, 0, 9, MPI_COMM_SELF);
    Accrue_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Op_free(&next);
    return sum != 8;
}

int job_update(MPI_Win win, const double *first)
{
    const double one = 1, before = *first;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const int refused = Accrue_Win_attach(win, MPI_COMM_WORLD);
    if (refused)
        printf("refused: %s\n", Accrue_Last_error());
    else
        Accrue_Accumulate(&one, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_free(&win);
    return *first != before + !refused;
}

static int free_an_unaligned_window_early(void)
{
    int size = 0;
    MPI_Win win;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2)
        return 0;
    double *first = sums + ((uintptr_t)sums % 16 == 0);
    MPI_Win_create(first, 64, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    const double before = *first;
    return job_update(win, first) || *first == before;
}

int job_run(void)
{
    MPI_Comm engine = MPI_COMM_NULL;
    Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &engine);
    const int wrong = ring_exchange(MPI_COMM_WORLD) + ring_exchange(engine) + free_an_op_early() +
                      free_an_unaligned_window_early();
    MPI_Comm_free(&engine);

    MPI_Count streamed = 0;
    Accrue_Get_stat("host_streamed_messages", &streamed);
    printf("%d wrong sums; host route streamed %d messages\n", wrong, (int)streamed);
    return wrong;
}
