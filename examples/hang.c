/* A program with two bugs, for docs/hangs.md. Each rank swaps its edges with its neighbours in a ring.
 *
 *     muster run -n 4 examples/hang.c 1000      works
 *     muster run -n 4 examples/hang.c 100000    deadlocks
 *     muster run -n 4 examples/hang.c           waits for input that you did not know it wanted */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int read_width(void) {
    int width = 0;
    return scanf("%d", &width) == 1 ? width : 1;
}

int main(int argc, char **argv) {
    int rank, ranks, width = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0) width = argc > 1 ? atoi(argv[1]) : read_width();
    MPI_Bcast(&width, 1, MPI_INT, 0, MPI_COMM_WORLD);

    double *edge = calloc(width, sizeof *edge), *halo = calloc(width, sizeof *halo);
    int right = (rank + 1) % ranks, left = (rank + ranks - 1) % ranks;
    MPI_Send(edge, width, MPI_DOUBLE, right, 0, MPI_COMM_WORLD);
    MPI_Recv(halo, width, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    if (rank == 0) puts("done");
    free(edge);
    free(halo);
    return MPI_Finalize();
}
