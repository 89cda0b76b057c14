/* Three ranks. In the first act rank 1 keeps rank 0 waiting, and in the second rank 0 sends rank 2 five long messages.
 * Some of its text would run if a page took it for markup: </script><img src=x onerror="throw 1"> */
#include <mpi.h>
#include <muster_trace.h>
#include <time.h>
#include <unistd.h>

static char block[4096];

__attribute__((noinline)) static void ponder(void) {
    for (volatile long turn = 0; clock() < CLOCKS_PER_SEC / 4;) {
        while (++turn % 1000000 != 0) continue; /* the thinking */
    }
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    muster_region_begin("<img src=x onerror=alert(1)>");
    if (rank == 1) ponder();
    if (rank == 1) MPI_Send(block, 8, MPI_CHAR, 0, 7, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(block, 8, MPI_CHAR, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* the wait */
    muster_region_end();
    muster_region_begin("second act");
    for (int turn = 0; turn < 5 && rank == 0; turn++) {
        usleep(2000);
        MPI_Send(block, sizeof block, MPI_CHAR, 2, 8, MPI_COMM_WORLD);
    }
    muster_region_end();
    if (rank != 0) usleep(20000);
    if (rank == 1) MPI_Send(block, 0, MPI_CHAR, 2, 9, MPI_COMM_WORLD);
    if (rank == 2) MPI_Recv(block, 0, MPI_CHAR, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int turn = 0; turn < 5 && rank == 2; turn++) {
        MPI_Recv(block, sizeof block, MPI_CHAR, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
