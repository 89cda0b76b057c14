// Needs the C++ library as well as MPI. Prints what exchange.c does.
#include <mpi.h>

#include <iostream>
#include <numeric>
#include <string>
#include <vector>

int main(int argc, char **argv) {
  int rank, size, length, one = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<int> ones(size);
  MPI_Gather(&one, 1, MPI_INT, ones.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  std::string description(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  MPI_Get_library_version(&description[0], &length);
  if (rank == 0)
    std::cout << std::accumulate(ones.begin(), ones.end(), 0) << " ranks agree on " << description.c_str() << '\n';
  MPI_Finalize();
}
