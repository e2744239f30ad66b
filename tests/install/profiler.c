/* A PMPI profiler that, like a tracer, sends messages of its own from inside its wrappers. */
#include <mpi.h>
#include <stdio.h>

static int receives;

/* Counts one receive by way of a message to this rank. */
static void receive_count(void)
{
    const int next = receives + 1;
    PMPI_Sendrecv(&next, 1, MPI_INT, 0, 0, &receives, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                  MPI_STATUS_IGNORE);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    receive_count();
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

int MPI_Finalize(void)
{
    printf("the profiler saw %d receives\n", receives);
    return PMPI_Finalize();
}
