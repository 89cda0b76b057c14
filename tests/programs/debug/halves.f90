! Each rank holds half of its number, and then all meet.
program halves
    use mpi_f08
    implicit none
    integer :: rank
    real :: half
    call MPI_Init() ! start
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    half = rank / 2.0
    if (rank == 0) then
        print *, half ! print
    end if
    call MPI_Barrier(MPI_COMM_WORLD) ! barrier
    call MPI_Finalize()
end program halves
