! MPI through `use mpi`, with buffers of several types. It also builds with MPICH.
#define RING_TAG 7

module callbacks
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND), parameter :: wide = 2_MPI_ADDRESS_KIND**(8 * MPI_ADDRESS_KIND - 4)
  integer :: key, deletions = 0, reported_class = MPI_SUCCESS

contains
  subroutine copy_plus_state(comm, keyval, state, old, new, keeps, error)
    integer :: comm, keyval, error
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: keeps
    call check(comm == MPI_COMM_SELF .and. keyval == key, 'the handles of the copy callback')
    new = old + state
    keeps = .true.
    error = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, keyval, attribute, state, error)
    integer :: comm, keyval, error
    integer(MPI_ADDRESS_KIND) :: attribute, state
    call check(comm /= MPI_COMM_NULL .and. keyval == key, 'the handles of the delete callback')
    call check(attribute >= wide .and. state == 3, 'the values of the delete callback')
    deletions = deletions + 1
    error = MPI_SUCCESS
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code, error
    call check(comm == MPI_COMM_SELF, 'the handle of the error handler')
    call MPI_Error_class(code, reported_class, error)
  end subroutine

  include 'check.inc'
end module

program with_module
  use callbacks
  implicit none
  integer :: rank, ranks, length, error
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: library

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call send_several_types
  call use_attributes
  call handle_an_error
  call make_an_unweighted_graph
  call MPI_Get_library_version(library, length, error)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks agree on ', library(:length)
  call MPI_Finalize(error)

contains
  subroutine send_several_types
    complex :: grid(2, 3)
    character(len=4) :: word
    logical :: everywhere
    integer :: status(MPI_STATUS_SIZE), bytes, got, left

    grid = cmplx(rank + 1, 2)
    call MPI_Bcast(grid, 6, MPI_COMPLEX, 0, MPI_COMM_WORLD, error)
    call check(all(nint(real(grid)) == 1), 'a matrix arrives')
    word = merge('root', 'else', rank == 0)
    call MPI_Bcast(word, 4, MPI_CHARACTER, 0, MPI_COMM_WORLD, error)
    call check(word == 'root', 'a string arrives')
    call MPI_Allreduce(rank == 0, everywhere, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
    call check(everywhere .eqv. ranks == 1, 'logicals are reduced')
    left = modulo(rank - 1, ranks)
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), RING_TAG, &
                      got, 1, MPI_INTEGER, left, MPI_ANY_TAG, MPI_COMM_WORLD, status, error)
    call check(got == left .and. status(MPI_TAG) == RING_TAG, 'a scalar arrives')
    call MPI_Sizeof(grid(1, 1), bytes, error)
    call check(bytes == 8, 'the size of a complex')
  end subroutine

  subroutine use_attributes
    integer :: copy
    integer(MPI_ADDRESS_KIND) :: got
    logical :: found

    call MPI_Comm_create_keyval(copy_plus_state, count_deletion, key, 3_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, wide, error)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, error)
    call MPI_Comm_get_attr(copy, key, got, found, error)
    call check(found .and. got == wide + 3, 'the callback made the copy')
    call MPI_Comm_free(copy, error)
    call MPI_Comm_delete_attr(MPI_COMM_SELF, key, error)
    call check(deletions == 2, 'both attributes were deleted')
  end subroutine

  subroutine handle_an_error
    integer :: handler

    call MPI_Comm_create_errhandler(note_error, handler, error)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, error)
    call MPI_Send(rank, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, error)
    call check(error /= MPI_SUCCESS .and. reported_class == MPI_ERR_RANK, 'the handler saw the error')
    call MPI_Errhandler_free(handler, error)
  end subroutine

  subroutine make_an_unweighted_graph
    integer :: graph, sources, destinations
    logical :: is_weighted

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, error)
    call MPI_Dist_graph_neighbors_count(graph, sources, destinations, is_weighted, error)
    call check(sources == 1 .and. .not. is_weighted, 'the graph has no weights')
    call MPI_Comm_free(graph, error)
  end subroutine
end program
