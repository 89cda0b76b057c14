/* A profiling library: it sees the program's call first, then passes it on. */
#include <mpi.h>
#include <stdio.h>

int MPI_Get_library_version(char *description, int *length) {
  printf("profiled ");
  return PMPI_Get_library_version(description, length);
}
