! Array sections with gaps, mostly in calls of mpi_f08 that return before they have used them.
program sections
  use mpi_f08
  implicit none
  type :: particle
    integer :: id
    real(8) :: mass
  end type
  integer :: rank, ranks, left, right, i
  integer, asynchronous :: mine(6, 5), got(6, 5)
  integer :: lefts(6, 5), expected(6, 5)
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = mod(rank + 1, ranks)
  mine = reshape([(100 * rank + i, i=1, 30)], shape(mine))
  lefts = mine + 100 * (left - rank)
  call check(MPI_SUBARRAYS_SUPPORTED, 'the module says that sections work')

  call start_afresh
  call MPI_Irecv(got(2, :), 5, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(mine(6:2:-1, 3), 5, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  expected(2, :) = lefts(6:2:-1, 3)
  call check(all(got == expected), 'a reversed column arrives in a row')

  call start_afresh
  call MPI_Irecv(got(2:4, 1:5:2), 7, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(mine(1:3, 2:4), 7, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  expected(2:4, 1:3:2) = lefts(1:3, 2:3)
  expected(2, 5) = lefts(1, 4)
  call check(all(got == expected), 'a count may end inside a column')

  call pass_items_that_span_gaps
  call pass_components
  call reduce_again_and_again
  call put_and_refuse_a_window
  if (rank == 0) print '(a)', 'the sections arrived'
  call MPI_Finalize()

contains
  subroutine start_afresh
    got = -1
    expected = -1
  end subroutine

  subroutine pass_items_that_span_gaps
    type(MPI_Datatype) :: pair
    logical :: is_done

    call start_afresh
    call MPI_Type_contiguous(2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    call MPI_Irecv(got(3, :), 2, pair, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Send(mine(1, :), 2, pair, right, 0, MPI_COMM_WORLD)
    is_done = .false.
    do while (.not. is_done)
      call MPI_Test(requests(1), is_done, MPI_STATUS_IGNORE)
    end do
    expected(3, 1:4) = lefts(1, 1:4)
    call check(all(got == expected), 'pairs arrive in a row')
    call MPI_Type_free(pair)
  end subroutine

  ! gfortran passes a copy of these, so only a blocking call will do.
  subroutine pass_components
    type(particle) :: particles(4)

    particles = [(particle(10 * rank + i, i), i=1, 4)]
    call MPI_Bcast(particles%id, 4, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call check(all(particles%id == [1, 2, 3, 4]), 'one component arrives')
    call check(all(nint(particles%mass) == [1, 2, 3, 4]), 'the other is left alone')
  end subroutine

  subroutine reduce_again_and_again
    integer :: round

    call start_afresh
    call MPI_Allreduce_init(got(1, :), got(5, :), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, requests(1))
    do round = 1, 3
      got(1, :) = [(round * i, i=1, 5)]
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      call check(all(got(5, :) == ranks * got(1, :)), 'each start reads the row anew')
    end do
    call check(all(got(2:4, :) == -1), 'the rows between are left alone')
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine put_and_refuse_a_window
    type(MPI_Win) :: window
    integer :: error, class

    call start_afresh
    call MPI_Win_create(got, 120_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window)
    call MPI_Win_fence(0, window)
    call MPI_Put(mine(4, :), 5, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 5, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    expected(1:5, 1) = lefts(4, :)
    call check(all(got == expected), 'a row is put into a column')
    call MPI_Win_free(window)

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(got(1, :), 20_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_BUFFER, 'a window cannot have gaps')
    call MPI_Recv(got(1, 1:2), 3, MPI_INTEGER, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_BUFFER, 'a count cannot pass the end of a section')
  end subroutine

  include 'check.inc'
end program
