/* A profiling tool that counts broadcasts, in whatever language they are called. */
#include <mpi.h>
#include <stdio.h>

static int broadcasts;

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    broadcasts++;
    return PMPI_Bcast(buffer, count, datatype, root, comm);
}

int MPI_Finalize(void) {
    printf("the tool in C saw %d broadcasts\n", broadcasts);
    return PMPI_Finalize();
}
