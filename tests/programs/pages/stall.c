/* Rank 1 computes until the file that is named exists, and keeps rank 0 waiting. Each sets a light. */
#include <mp_marker.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char ballast[64 << 20];

__attribute__((noinline)) static void ponder(const char *signal_file) {
    memset(ballast, 1, sizeof ballast);
    while (access(signal_file, F_OK) != 0) continue;
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mpc_marker(rank, 40 + rank, "<img src=x onerror=alert(1)>");
    printf("<img src=x onerror=alert(1)> from %d\n", rank);
    fflush(stdout);
    if (rank == 1) ponder(words[1]);
    if (rank == 1) MPI_Send(ballast, 8, MPI_CHAR, 0, 7, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(ballast, 8, MPI_CHAR, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* the wait */
    if (rank == 0) puts("the last word");
    return MPI_Finalize();
}
