! Passes a real for a count, so it must not compile. The lint leaves it out.
program wrong_call
  use mpi
  integer :: number, error
  call MPI_Bcast(number, 1.0, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
end program
