/* A PMPI profiler that, like a tracer, sends messages of its own from inside its wrappers. */
#include <mpi.h>
#include <stdio.h>

static int receives, frees;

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

int MPI_Op_free(MPI_Op *op)
{
    frees++;
    return PMPI_Op_free(op);
}

int MPI_Win_free(MPI_Win *win)
{
    frees++;
    return PMPI_Win_free(win);
}

int MPI_Finalize(void)
{
    printf("the profiler saw %d receives and %d frees\n", receives, frees);
    return PMPI_Finalize();
}
