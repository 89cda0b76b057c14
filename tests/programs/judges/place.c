/* Every rank prints where its library thinks that it stands. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, size, neighbours, found, *program;
  MPI_Comm host;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
  printf("%d of %d, %d here, program %d\n", rank, size, neighbours, found ? *program : -1);
  fflush(stdout);
  MPI_Comm_free(&host);
  MPI_Finalize();
}
