/* A whole job that does little, but in which every rank must reach others. */
#include <mpi.h>

int main(int argc, char **argv) {
  int size, one = 1, sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return sum != size;
}
