! A program with a profiling tool for each module. It is linked with counting_tool.c, a tool in C.
subroutine MPI_Barrier(comm, ierror)
  use mpi, only: PMPI_Barrier
  implicit none
  integer, intent(in) :: comm
  integer :: ierror
  print '(a)', 'the tool for mpi saw a barrier'
  call PMPI_Barrier(comm, ierror)
end subroutine

subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  implicit none
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  print '(a)', 'the tool for mpi_f08 saw a barrier'
  call PMPI_Barrier(comm, ierror)
end subroutine

program profiled
  implicit none
  call through_mpi
  call through_mpi_f08

contains
  subroutine through_mpi
    use mpi
    integer :: number, error
    number = 1
    call MPI_Init(error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
    call PMPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  end subroutine

  subroutine through_mpi_f08
    use mpi_f08
    integer :: number
    number = 1
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call PMPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
    flush (6)
    call MPI_Finalize()
  end subroutine
end program
