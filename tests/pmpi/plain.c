/* A program that knows nothing of Accrue. With "none" it makes no window, and prints a count of its
 * threads. Otherwise it adds into an allocated window and a dynamic one. */
#include <dirent.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int threads_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks && readdir(tasks))
        count++;
    if (tasks)
        closedir(tasks);
    return count;
}

static int ranks_count(MPI_Win win, int *total, MPI_Aint disp)
{
    const int one = 1;
    *total = 0;
    MPI_Bcast(&disp, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, disp, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    return *total;
}

int main(int argc, char **argv)
{
    static int attached[4];
    int rank, size, *base, right = 1;
    MPI_Win win;
    MPI_Aint address;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1 && strcmp(argv[1], "none") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        printf("%d\n", threads_count());
    } else {
        MPI_Win_allocate(16, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&base, &win);
        right &= ranks_count(win, base, 0) == (rank == 0 ? size : 0);
        MPI_Win_free(&win);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        MPI_Win_attach(win, attached, sizeof attached);
        MPI_Get_address(attached, &address);
        right &= ranks_count(win, attached, address) == (rank == 0 ? size : 0);
        MPI_Win_detach(win, attached);
        MPI_Win_free(&win);
    }
    MPI_Finalize();
    return !right;
}
