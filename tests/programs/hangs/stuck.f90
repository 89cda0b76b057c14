! With no argument, each rank waits for the other. With one, rank 1 crashes.
program stuck
    use mpi_f08
    implicit none
    integer :: rank, word
    integer, pointer, volatile :: nowhere => null()

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    if (command_argument_count() > 0 .and. rank == 1) nowhere = 1 ! the bad store
    call MPI_Recv(word, 1, MPI_INTEGER, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! the receive
    call MPI_Finalize()
end program
