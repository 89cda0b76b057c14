/* Stands in for another vendor's MPI library, as far as which_library.c can tell. */
#include <string.h>

int PMPI_Get_library_version(char *description, int *length) {
  *length = (int)strlen(strcpy(description, "other"));
  return 0;
}

int MPI_Get_library_version(char *description, int *length) { return PMPI_Get_library_version(description, length); }
