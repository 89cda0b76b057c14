! Integers are received as reals, and both ranks send before they receive.
program mistake
#ifdef MODERN
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, error, whole(4)
  real :: fractions(4)

  whole = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Send(whole, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, error)
  call MPI_Recv(fractions, 4, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Finalize(error)
end program
