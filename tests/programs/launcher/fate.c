/* fate WHAT [ARGUMENT]: rank 1 meets that fate, while the others wait for it in a barrier. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const char *what = argv[1], *argument = argc > 2 ? argv[2] : "0";
    int rank, size, status = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 1) {
        /* Not flushed: only line buffering gets this out before a crash. */
        printf("rank 1 of %d meets its fate\n", size);
        if (strcmp(what, "crash") == 0) raise(SIGSEGV);
        if (strcmp(what, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, atoi(argument));
        if (strcmp(what, "exit") == 0) exit(atoi(argument));
        if (strcmp(what, "start") == 0) status = system(argument) != 0;
        if (strcmp(what, "return") == 0) status = atoi(argument);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == 0) printf("%d finished\n", size);
    return status;
}
