/* Sets a light, and stays until there is a file called "go". */
#include <mp_marker.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    char text[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mpc_marker(1, 10 + rank, "started");
    snprintf(text, sizeof text, "of %d", mpc_nlights());
    mpc_marker(-1, 0, text);
    mpc_marker(3, 5, "there is no such light");
    mpc_marker(0, 103, "nor such a colour");
    while (access("go", F_OK) != 0) usleep(2000);
    MPI_Finalize();
    return 0;
}
