/* MPI_Init changes the action of no signal. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { SIGNALS = 32 };

int main(int argc, char **argv) {
    struct sigaction before[SIGNALS], after;
    for (int number = 1; number < SIGNALS; number++) sigaction(number, NULL, &before[number]);
    MPI_Init(&argc, &argv);
    for (int number = 1; number < SIGNALS; number++) {
        sigaction(number, NULL, &after);
        if (after.sa_handler != before[number].sa_handler) {
            fprintf(stderr, "the action of signal %d has changed\n", number);
            return 1;
        }
    }
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Finalize();
    if (rank == 0) puts("passed");
    return 0;
}
