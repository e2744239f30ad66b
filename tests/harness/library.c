/* The helpers that call Accrue. */
#include "harness.h"

#include <accrue.h>
#include <string.h>

static MPI_Comm job_comm = MPI_COMM_NULL;

bool harness_expect_error(int code, int class, const char *text, const char *what, const char *file,
                          int line)
{
    int actual = MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &actual);
    const char *said = code == MPI_SUCCESS ? "" : Accrue_Last_error();
    if (actual != class)
        return harness_fail(file, line, "class %d, not %d (\"%s\") from %s", actual, class, said,
                            what);
    return strstr(said, text) ||
           harness_fail(file, line, "\"%s\" lacks \"%s\", from %s", said, text, what);
}

MPI_Comm harness_comm_dup(MPI_Comm comm)
{
    MPI_Comm copy = MPI_COMM_NULL;
    if (!EXPECT_OK(harness.engine ? Accrue_Comm_dup(comm, MPI_INFO_NULL, &copy)
                                  : MPI_Comm_dup(comm, &copy)))
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    return copy;
}

static int free_job_comm(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    return MPI_Comm_free(&job_comm);
}

MPI_Comm harness_comm(void)
{
    if (job_comm == MPI_COMM_NULL) {
        job_comm = harness_comm_dup(MPI_COMM_WORLD);
        int key = MPI_KEYVAL_INVALID;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_job_comm, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    return job_comm;
}

int64_t harness_stat(const char *name)
{
    MPI_Count value = 0;
    EXPECT_OK(Accrue_Get_stat(name, &value));
    return value;
}

const char *harness_transport_stat(int rank)
{
    if (rank == harness.rank)
        return "self_bytes";
    const bool same_node = rank % harness.nodes == harness.rank % harness.nodes;
    if (same_node && harness.route != ROUTE_TCP)
        return "shm_bytes";
    return harness.carried ? "mpi_bytes" : "ucx_bytes";
}
