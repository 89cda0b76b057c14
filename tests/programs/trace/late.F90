! Rank 1 computes, and then sends to rank 0. Macros choose the interface, and whether it has a region.
module physics
  implicit none
contains
  subroutine relax()
    real :: start, now
    real, volatile :: total
    integer :: step
    call cpu_time(start)
    now = start
    total = 0
    do while (now - start < 0.3)
      do step = 1, 100000
        total = total * 0.5 + 1
      end do
      call cpu_time(now)
    end do
  end subroutine
end module

program late
#ifdef MODERN
  use mpi_f08
#else
  use mpi
#endif
  use physics
  implicit none
  integer :: rank, word, round, error
  word = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
#ifdef REGIONS
  call muster_region_begin('whole   ')
#endif
  if (rank == 1) call relax()
  do round = 1, 3
    if (rank == 1) call MPI_Send(word, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error)
    if (rank == 0) call MPI_Recv(word, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
#ifdef REGIONS
  call muster_region_end()
#endif
  call MPI_Finalize(error)
end program
