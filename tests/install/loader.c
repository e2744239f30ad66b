/* Runs the job as an interpreter would: opened after MPI_Init, and closed before MPI_Finalize. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    /* Accrue cannot have seen this window being made. */
    _Alignas(16) static double memory[4];
    MPI_Win older;
    MPI_Win_create(memory + 1, 16, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &older);
    void *plugin = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    int (*job_run)(void) = NULL;
    int (*job_update)(MPI_Win, const double *) = NULL;
    if (plugin) {
        *(void **)&job_run = dlsym(plugin, "job_run");
        *(void **)&job_update = dlsym(plugin, "job_update");
    }
    if (!job_run || !job_update) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    const int wrong = job_run() + job_update(older, memory + 1) + (memory[0] != 0);
    dlclose(plugin);
    MPI_Finalize();
    return wrong != 0;
}
