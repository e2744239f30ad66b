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

int job_run(void)
{
    MPI_Comm engine = MPI_COMM_NULL;
    Accrue_Comm_dup(MPI_COMM_WORLD, MPI_INFO_NULL, &engine);
    const int wrong = ring_exchange(MPI_COMM_WORLD) + ring_exchange(engine);
    MPI_Comm_free(&engine);

    MPI_Count streamed = 0;
    Accrue_Get_stat("host_streamed_messages", &streamed);
    printf("%d wrong sums; host route %s\n", wrong, streamed > 0 ? "streamed" : "staged");
    return wrong;
}
