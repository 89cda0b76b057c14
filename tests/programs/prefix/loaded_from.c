/* Prints the file that the MPI library was loaded from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(void) {
  int version, subversion;
  Dl_info place;
  MPI_Get_version(&version, &subversion);
  if (!dladdr(dlsym(RTLD_DEFAULT, "MPI_Get_version"), &place)) return 1;
  puts(place.dli_fname);
}
