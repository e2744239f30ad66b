/* Runs the job as an interpreter would: opened after MPI_Init, and closed before MPI_Finalize. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char *argv[])
{
    MPI_Init(&argc, &argv);
    void *plugin = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    int (*job_run)(void) = NULL;
    if (plugin)
        *(void **)&job_run = dlsym(plugin, "job_run");
    if (!job_run) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    const int wrong = job_run();
    dlclose(plugin);
    MPI_Finalize();
    return wrong != 0;
}
