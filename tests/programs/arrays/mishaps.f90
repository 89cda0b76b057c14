! Mistakes with arrays, on 3 ranks. The argument chooses what becomes of them.
program mishaps
  use hpf_library
  use mpi_f08, only: MPI_Barrier, MPI_COMM_WORLD
  implicit none
  type(hpf_integer4) :: six, five, table
  character(10) :: mode
  integer :: me, total

  call get_command_argument(1, mode)
  me = my_processor()
  call hpf_distribute(six, [6])
  call hpf_distribute(five, [5], [hpf_cyclic()])
  call hpf_distribute(table, [2, 3], [hpf_collapsed(), hpf_block()], lower=[0, 1])
  table = [11, 21, 12, 22, 13, 23]
  if (mode == 'returned') call returned()
  if (mode == 'fatal') print *, sum(sum_scatter(six, five, six))
  if (mode == 'skip' .and. me /= 1) total = sum(six) ! skipped
  if (mode == 'none') then
    six = sum_prefix(six) ! prefix
    call hpf_get(five, total, start=[2]) ! get
  end if
  call MPI_Barrier(MPI_COMM_WORLD) ! barrier
  if (me == 0) print '(a)', 'passed'

contains

  subroutine returned()
    type(hpf_integer4) :: unmade
    type(hpf_logical) :: no_mask
    integer, pointer :: part(:, :)
    integer :: values(6)
    call hpf_errors_return(.true.)
    six = five
    call fails('has the shape (5), but the array has (6)')
    six = [1, 2, 3]
    call fails('PUT: the values have the shape (3), but the array or its section has (6)')
    six = sum_prefix(sort_up(six, dim=merge(2, 1, me == 1)))
    call fails('SORT_UP: on rank 1, DIM')
    call hpf_get(six, total, start=[merge(7, 1, me == 2)])
    call fails('GET: on rank 2, ')
    call hpf_get(six, values(:merge(5, 6, me == 1)))
    call fails('GET: on rank 1, the values have the shape (5)')
    total = sum(six, mask=no_mask)
    call fails('has not been made')
    six = sum_prefix(unmade)
    call fails('SUM_PREFIX: the array has not been made')
    unmade = 1
    call fails('has not been made')
    call hpf_distribute(unmade, [4, 4], shadow=[(1, total = 0, merge(0, 1, me == 1))])
    call fails('DISTRIBUTE: on rank 1, ')
    call hpf_align(unmade, six, [4], lower=[(1, total = 0, merge(1, 0, me == 2))])
    call fails('ALIGN: on rank 2, ')
    call hpf_distribute(unmade, [4], grid=[2])
    call fails('a grid of (2) cannot be made of 3 ranks')
    call hpf_local(six, part)
    call fails('the pointer needs as many dimensions')
    call hpf_read(six, '/no/such/file')
    call fails('/no/such/file')
    values = sum_prefix([1, 2, 3, 4, 5, 6], mask=[.true., .false.])
    call fails('MASK has the shape (2)')
    values(:2) = sum_scatter(1, [0, 0], [1, 2, 2])
    call fails('a scalar is given where it takes an array')
    call check(hpf_error() == '', 'an error is told once')
    six = [1, 2, 3, 4, 5, 6]
    call expect(sort_down(six), [6, 5, 4, 3, 2, 1], 'the arrays stay usable')
  end subroutine

  subroutine fails(words)
    character(*), intent(in) :: words
    character(:), allocatable :: message
    message = hpf_error()
    call check(index(message, words) > 0, '"' // words // '" is in "' // message // '"')
  end subroutine

  include 'check.inc'
end program
