/* Every rank prints where its library thinks that it stands, and the sum of all ranks. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  static char description[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, size, neighbours, found, sum, length, *program;
  MPI_Comm host;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Get_library_version(description, &length);
  printf("%d of %d, %d here, program %d, sum %d, %.24s\n", rank, size, neighbours, found ? *program : -1, sum,
         description);
  fflush(stdout);
  MPI_Comm_free(&host);
  MPI_Finalize();
}
