! The rest of hpf_library, and arrays beside the program's own MPI. It writes the file `array.bin`.
program mapping
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use hpf_library
  implicit none
  integer :: me, ranks

  call start()
  call inquiries()
  call halos()
  call moves()
  call files()
  call lifetimes()
  call communicators()
  if (me == 0) print '(a)', 'passed'
  call finish()

contains

  subroutine start()
    use mpi
    integer :: error
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call check(all([my_processor(), number_of_processors(), processors_shape()] == [me, ranks, ranks]), 'processors')
  end subroutine

  subroutine inquiries()
    type(hpf_real4) :: array
    type(hpf_integer1) :: odd, row
    real, pointer :: part(:, :)
    real :: plain(2, 3)
    character(10) :: words(2)
    integer :: info(2), grid(2), lb(2), ub(2), stride(2), number, copies, i
    integer, allocatable :: own(:)
    logical :: is_identity

    call hpf_distribute(array, [11, 3], [hpf_cyclic(2), hpf_collapsed()], lower=[-3, 1])
    call check(all([size(array), size(array, 2), shape(array)] == [33, 3, 11, 3]), 'SIZE and SHAPE')
    call check(all([lbound(array), ubound(array), ubound(array, dim=1)] == [-3, 1, 7, 3, 7]), 'the bounds')
    call hpf_distribution(array, axis_type=words, axis_info=info, processors_rank=number, processors_shape=grid)
    call check(all(words == ['CYCLIC   ', 'COLLAPSED']) .and. all([info(1), number, grid(1)] == [2, 1, ranks]), 'CYCLIC(2)')
    call check(all([(hpf_owner(array, [i, 2]), i = -3, 7)] == [(mod(shiftr(i, 1), ranks), i = 0, 10)]), 'the owners')
    allocate(own, source=pack([(i, i = -3, 7)], [(mod(shiftr(i, 1), ranks) == me, i = 0, 10)]))
    call hpf_local(array, part)
    call check(all([lbound(part), ubound(part)] == [1, 1, size(own), 3]), 'the bounds of a cyclic part')
    call check(all([(hpf_global_index(array, 1, i), i = hpf_first(array, 1), hpf_last(array, 1))] == own), 'its indices')
    part = spread(real(own), 2, 3)
    call check(nint(sum(array)) == 66, 'the part is the array')

    call hpf_align(odd, array, [3], [hpf_with(1, stride=2, offset=1)])
    call hpf_alignment(odd, lb, ub, stride, axis_map=info, identity_map=is_identity, ncopies=copies)
    call check(all([lb(1), ub(1), stride(1), info(1), copies] == [3, 7, 2, 1, 1]) .and. .not. is_identity, 'a stride')
    call check(all([(hpf_owner(odd, [i]) - hpf_owner(array, [2 * i + 1, 1]), i = 1, 3)] == 0), 'aligned owners')
    call hpf_align(row, array, [3], [hpf_with(2)])
    call hpf_alignment(alignee=row, ncopies=copies)
    call hpf_template(row, template_rank=number, lb=lb, ub=ub, axis_type=words, axis_info=info)
    call check(all([copies, number, lb, ub, info] == [ranks, 2, -3, 1, 7, 3, 11, 1]), 'the template')
    call check(all(words == ['REPLICATED', 'NORMAL    ']), "the template's axes")
    plain = 0
    call hpf_distribution(plain, words, processors_rank=number)
    call check(all(words == 'COLLAPSED') .and. number == 0, 'a plain array is not distributed')
    call hpf_free(array)
    call hpf_free(odd)
    call hpf_free(row)
  end subroutine

  subroutine halos()
    integer, parameter :: n = 10
    type(hpf_integer8) :: array
    integer(int64), pointer :: part(:, :)
    integer :: first(2), last(2), turn, i, j
    call hpf_distribute(array, [n, n], lower=[0, 0], shadow=[1, 2], periodic=[.true., .true.])
    call hpf_local(array, part)
    first = [hpf_first(array, 1), hpf_first(array, 2)]
    last = [hpf_last(array, 1), hpf_last(array, 2)]
    call check(all(lbound(part) == first - [1, 2] .and. ubound(part) == last + [1, 2]), 'the bounds with shadows')
    do turn = 0, 1
      forall (i = first(1):last(1), j = first(2):last(2)) part(i, j) = 100 * turn + n * i + j
      if (turn == 0) call hpf_halo(array)
      if (turn == 1) call hpf_halo_start(array)
      if (turn == 1) call hpf_halo_wait(array)
      do j = first(2) - 2, last(2) + 2
        do i = first(1) - 1, last(1) + 1
          call check(part(i, j) == 100 * turn + n * modulo(i, n) + modulo(j, n), 'the shadows')
        end do
      end do
    end do
    call hpf_free(array)
  end subroutine

  ! The intrinsics on a plain array are the model.
  subroutine moves()
    type(hpf_integer4) :: a, b, cube
    type(hpf_complex8) :: wave
    type(hpf_logical) :: is_odd
    integer :: plain(3, 4), column(2), one, i
    call hpf_distribute(a, [3, 4], [hpf_block(), hpf_collapsed()])
    call hpf_distribute(b, [3_int64, 4_int64], [hpf_collapsed(), hpf_cyclic()], grid=[1, ranks])
    plain = 9
    plain(2:3, 2:4) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
    a = 9
    call hpf_put(a, plain(2:3, 2:4), start=[2, 2])
    b = a
    call expect(b, [plain], 'a redistribution')
    call hpf_get(b, column, start=[2, 3], extents=[2, 1])
    call hpf_get(b, one, start=[3, 4])
    call check(all([column, one] == [3, 4, 6]), 'sections')
    call expect(transpose(matrix=b), [transpose(plain)], 'TRANSPOSE')
    call expect(cshift(b, shift=1, dim=2), [cshift(plain, shift=1, dim=2)], 'CSHIFT')
    call expect(eoshift(a, -1, boundary=7), [eoshift(plain, -1, boundary=7)], 'EOSHIFT')
    call expect(minval(transpose(cshift(a, 1)), 1), minval(transpose(cshift(plain, 1)), 1), 'nested functions')
    call hpf_align(is_odd, a)
    is_odd = mod(plain, 2) == 1
    call check(all([count(is_odd), sum(a, is_odd)] == [9, 63]), 'a mask')
    call expect(sum(b, dim=2, mask=is_odd), sum(plain, dim=2, mask=mod(plain, 2) == 1), 'a mask along a dimension')
    call hpf_distribute(cube, [2, 3, 2])
    cube = [(i, i = 1, 12)]
    call expect(transpose(cube, order=[2, 1, 3]), [1, 3, 5, 2, 4, 6, 7, 9, 11, 8, 10, 12], 'ORDER')
    call hpf_distribute(wave, [3])
    wave = (0.0_real64, 1.0_real64)
    call check(nint(aimag(product(wave))) == -1, 'a complex product')
    call hpf_free(a)
    call hpf_free(b)
    call hpf_free(cube)
    call hpf_free(wave)
    call hpf_free(is_odd)
  end subroutine

  subroutine files()
    type(hpf_integer4) :: a, b
    character(20), parameter :: name = 'array.bin'
    integer :: stored(6), unit
    call hpf_distribute(a, [2, 3], [hpf_cyclic(), hpf_block()])
    call hpf_distribute(b, [6])
    a = [1, 2, 3, 4, 5, 6]
    call hpf_write(a, name, offset=8_int64)
    call hpf_read(b, file=name, offset=8_int64)
    call expect(b, [1, 2, 3, 4, 5, 6], 'a file')
    open (newunit=unit, file=name, access='stream', action='read')
    read (unit, pos=9) stored
    close (unit)
    call check(all(stored == [1, 2, 3, 4, 5, 6]), 'a file is a stream')
    call hpf_free(a)
    call hpf_free(b)
  end subroutine

  subroutine lifetimes()
    type :: holder
      type(hpf_integer4) :: array
    end type
    type(hpf_integer4) :: a, b, pair(2), copies(2)
    type(holder) :: one, other
    integer, pointer :: before(:), after(:)
    call hpf_distribute(a, [5], [hpf_cyclic()])
    a = [5, 3, 4, 1, 2]
    b = a
    a = 0
    call expect(b, [5, 3, 4, 1, 2], 'assignment copies')
    call hpf_local(a, before)
    a = sum_prefix(sort_up(cshift(b, 1)))
    a = sort_down(a)
    call expect(a, [15, 10, 6, 3, 1], 'an array on both sides')
    call hpf_local(a, after)
    call check(associated(before, after), 'assignment leaves the part where it is')
    call check(sum(maxval_prefix(sum_suffix(b))) == 75, 'a reduction of temporaries')
    call check(sharers(a) == 2, 'temporaries are freed')
    call use_up(sum_prefix(a), a)
    call hpf_swap(a, b)
    call expect(a, [5, 3, 4, 1, 2], 'a swap')

    pair(1) = sum_prefix(a)
    pair(2) = a
    copies = pair
    pair(2) = 0
    call hpf_free(pair)
    call expect(copies(2), [5, 3, 4, 1, 2], 'an array of arrays is copied')
    call hpf_free(copies)
    one%array = a
    other = one
    one%array = 0
    call expect(other%array, [5, 3, 4, 1, 2], 'a component is copied')
    call hpf_free(one%array)
    call hpf_free(other%array)
    call hpf_free(b)
    call check(.not. hpf_is_made(b), 'a freed array')
    call check(sharers(a) == 1, 'all are freed')
    call hpf_free(a)
  end subroutine

  subroutine use_up(temporary, model)
    type(hpf_integer4), intent(in) :: temporary, model
    call check(sharers(model) == 3, 'a temporary exists')
    call check(maxval(temporary) == 35, 'its first use')
    call check(.not. hpf_is_made(temporary), 'its first use is its last')
  end subroutine

  ! How many arrays exist with this one's template.
  integer function sharers(array)
    type(hpf_integer4), intent(in) :: array
    call hpf_template(array, number_aligned=sharers)
  end function

  subroutine communicators()
    use mpi_f08
    type(MPI_Comm) :: half
    type(hpf_integer4) :: array
    integer, pointer :: part(:)
    integer :: total
    call MPI_Comm_split(MPI_COMM_WORLD, mod(me, 2), -me, half)
    call hpf_distribute(array, [4], comm=half)
    array = [5, mod(me, 2), 3, 4]
    call expect(sort_up(array), [mod(me, 2), 3, 4, 5], "mpi_f08's communicator")
    call hpf_local(array, part)
    call MPI_Allreduce(sum(part), total, 1, MPI_INTEGER, MPI_SUM, half)
    call check(total == sum(array), 'MPI on the parts')
    call MPI_Comm_free(half)
    call hpf_free(array)
  end subroutine

  subroutine finish()
    use mpi
    type(hpf_integer1) :: array
    integer(int8), pointer :: part(:)
    integer :: error
    call hpf_distribute(array, [4], comm=MPI_COMM_SELF)
    call hpf_local(array, part)
    if (size(part) /= 4) error stop "this does not hold: mpi's communicator"
    call MPI_Finalize(error)
    call hpf_free(array)
  end subroutine

  include 'check.inc'
end program
