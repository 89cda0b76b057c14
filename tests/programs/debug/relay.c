/* Rank 0 works out a number and sends it to the others. The argument picks a mishap. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int work(int seed)
{
    int product = seed * 6; /* work */
    return product;
}

int main(int argc, char **argv)
{
    const char *mishap = argc > 1 ? argv[1] : "";
    int rank, size, number = 0, *nowhere = NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("rank %d is ready\n", rank); /* ready */
    if (rank == 0) {
        if (!strcmp(mishap, "crash"))
            *nowhere = 1; /* crash */
        if (!strcmp(mishap, "abort"))
            MPI_Abort(MPI_COMM_WORLD, 9); /* abort */
        if (!strcmp(mishap, "error"))
            MPI_Send(&number, 1, MPI_INT, size, 0, MPI_COMM_WORLD); /* error */
        if (!strcmp(mishap, "exit"))
            exit(3);
        while (!strcmp(mishap, "idle") && access("go", F_OK) != 0)
            usleep(10000); /* idle */
        number = work(7);
        for (int other = 1; other < size && strcmp(mishap, "deadlock"); other++)
            MPI_Send(&number, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* receive */
    }
    MPI_Barrier(MPI_COMM_WORLD); /* barrier */
    printf("rank %d has %d\n", rank, number);
    MPI_Finalize();
    return 0;
}
