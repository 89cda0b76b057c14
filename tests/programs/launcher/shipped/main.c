/* Prints a number that comes from a header of a header. */
#include <mpi.h>
#include <stdio.h>

#include "parts/all.h"

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d on %d ranks\n", ANSWER, size);
    MPI_Finalize();
    return 0;
}
