/* Every rank sends a block of the given number of ints to every rank, and checks all that it gets.
   Rank 0 then prints the number of ranks that found no fault, and the library's description. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  static char description[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, size, length, block = argc > 1 ? atoi(argv[1]) : 1000, content = 1, total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int *out = calloc((size_t)size * block, sizeof *out), *in = malloc((size_t)size * block * sizeof *in);
  if (!out || !in) abort();

  double start = MPI_Wtime();
  for (int i = 0; i < size * block; i++) out[i] = i * size + rank;
  MPI_Alltoall(out, block, MPI_INT, in, block, MPI_INT, MPI_COMM_WORLD);
  for (int i = 0; i < size * block; i++) content &= in[i] == (rank * block + i % block) * size + i / block;
  content &= MPI_Wtime() >= start;

  MPI_Reduce(&content, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Get_library_version(description, &length);
  if (rank == 0) printf("%d ranks agree on %.60s\n", total, description);
  free(out), free(in);
  MPI_Finalize();
}
