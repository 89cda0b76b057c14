/* Rank 1 makes the mistake that the argument names, under the default error handler, while the
 * other ranks wait for it. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    const char *mistake = argc > 1 ? argv[1] : "";
    int rank, data[10] = {0};
    if (!strcmp(mistake, "early")) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(mistake, "window")) {
        MPI_Win window;
        MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_lock_all(0, window);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) _Exit(3);
        for (;;) MPI_Get(data, 10, MPI_INT, 1, 0, 10, MPI_INT, window), MPI_Win_flush(1, window);
    }
    if (rank == 0) MPI_Send(data, 10, MPI_INT, 1, 5, MPI_COMM_WORLD);
    if (rank == 1) {
        puts("about to go wrong");
        if (!strcmp(mistake, "rank")) MPI_Send(data, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
        if (!strcmp(mistake, "twice")) MPI_Init(&argc, &argv);
        if (!strcmp(mistake, "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
        int room = strcmp(mistake, "truncate") ? 10 : 3;
        MPI_Recv(data, room, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 1 && !strcmp(mistake, "late")) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) puts("survived");
    return 0;
}
