/* Runs the job, linked in the ordinary way. */
#include "job.h"

#include <mpi.h>

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    const int wrong = job_run();
    MPI_Finalize();
    return wrong != 0;
}
