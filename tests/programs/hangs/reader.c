/* Rank 0 reads a line while the others wait at a barrier. Rank 1 has a message that it has not received. */
#include <mpi.h>
#include <stdio.h>

__attribute__((noinline)) static int read_input(void) {
    char line[80];
    puts("reading");
    fflush(stdout);
    return fgets(line, sizeof line, stdin) != NULL; /* the read */
}

int main(int count, char **words) {
    int rank, word = 0, late;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 8, MPI_COMM_WORLD);
    if (rank == 1) MPI_Irecv(&late, 1, MPI_INT, 0, 9, MPI_COMM_WORLD, &request); /* the early receive */
    if (rank == 0) word = read_input();
    MPI_Barrier(MPI_COMM_WORLD); /* the barrier */
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 9, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) printf("got %d\n", late);
    return MPI_Finalize();
}
