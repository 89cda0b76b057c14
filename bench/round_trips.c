/* Two ranks pass 8 bytes back and forth, as often as the argument says. It prints the nanoseconds of one way. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank;
  double word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  long count = atol(argv[1]);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (long trip = 0; trip < count; trip++) {
    if (rank == 0) MPI_Send(&word, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%.1f\n", (MPI_Wtime() - start) / (double)count / 2 * 1e9);
  MPI_Finalize();
  return 0;
}
