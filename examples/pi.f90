! Pi is the area under 4 / (1 + x**2) from 0 to 1. The ranks take turns at its strips.
!
!     muster run -n 4 examples/pi.f90
program pi
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none
  integer, parameter :: strips = 1000000
  integer :: rank, ranks, strip
  real(real64) :: x, mine, total

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  mine = 0
  do strip = rank + 1, strips, ranks
    x = (strip - 0.5_real64) / strips
    mine = mine + 4 / (1 + x**2) / strips
  end do

  call MPI_Reduce(mine, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) print '(a, f10.8)', 'pi is about ', total
  call MPI_Finalize()
end program
