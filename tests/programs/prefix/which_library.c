/* Prints the first line of the MPI library's description. It is valid C and C++. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(void) {
  static char description[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(description, &length);
  printf("%.*s\n", (int)strcspn(description, "\n"), description);
}
