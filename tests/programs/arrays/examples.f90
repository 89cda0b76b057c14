! The worked examples of HPF's specifications and of the Liverpool course. With an argument they are on plain
! arrays, and MPI never starts.
program examples
  use, intrinsic :: iso_fortran_env, only: int8
  use hpf_library
  use mpi, only: MPI_Initialized
  implicit none
  logical, parameter :: T = .true., F = .false.
  integer, parameter :: four(4) = [1, 2, 3, 4], five(5) = [1, 2, 3, 4, 5], ten(10) = [1, 2, 3, 4, 5, 6, 1, 2, 3, 4]
  integer, parameter :: to(4) = [1, 1, 2, 2], keys(5) = [30, 20, 30, 40, -10], b(2, 3) = reshape([2, 0, 3, 4, 7, 2], [2, 3])
  logical, parameter :: s(5) = [F, F, F, T, T], changes(10) = [T, T, T, F, F, T, T, F, T, T]
  ! Numbers take the first and flags the second, so that one call's operands may be mapped differently.
  type(hpf_format) :: formats(2)

  if (command_argument_count() > 0) then
    call on_plain_arrays()
    print '(a)', 'passed'
  else
    call on_distributed_arrays(hpf_block(), hpf_block())
    call on_distributed_arrays(hpf_cyclic(), hpf_cyclic(2))
    call on_distributed_arrays(hpf_block(), hpf_cyclic())
    if (my_processor() == 0) print '(a)', 'passed'
  end if

contains

  subroutine on_plain_arrays()
    integer :: copied(3), error
    logical :: is_started
    call check(all(sum_prefix(five, segment=s) == [1, 3, 6, 4, 9]), '1')
    call check(all(sum_suffix(five, segment=s) == [6, 5, 3, 9, 5]), '2')
    call check(all(copy_prefix(five, segment=s) == [1, 1, 1, 4, 4]), '3')
    call check(all(sum_scatter([1, 2, 3, 1], [4, -5, 7], to) == [7, -1, 7]), '4')
    call check(all(count_scatter([T, T, T, F], [1, -1, 0], to) == [3, 0, 0]), '5')
    call check(all(any_scatter([T, F, F, F], [F, F, T], to) .eqv. [T, F, T]), '6')
    copied = copy_scatter(four, [7, 8, 9], to)
    call check(all(copied == [1, 3, 9] .or. copied == [2, 4, 9]), '7')
    call check(all(shape(grade_up(keys)) == [1, 5]) .and. all([grade_up(keys)] == [5, 2, 1, 3, 4]), '8')
    call check(all(sort_up(keys) == [-10, 20, 30, 30, 40]), '9')
    call check(iparity([13, 8, 3, 2]) == 4, '10')
    call check(all(iparity(b, dim=1) == [2, 7, 5]), '11')
    call check(all(iparity(b, dim=2) == [6, 6]), '12')
    call check(all(ilen([4, -4]) == [3, 2]), '13 and 14')
    call check(all(sum_prefix(ten, segment=changes) == [1, 3, 6, 4, 9, 6, 7, 2, 3, 7]), '15')
    call check(all(sum_prefix(four, exclusive=T) == [0, 1, 3, 6]), '16')
    call check(all(product_prefix(four, exclusive=T) == [1, 1, 2, 6]), '17')
    call check(all(product_prefix(array=four, mask=[T, F, T, F]) == [1, 1, 3, 3]), '18')
    call check(all([leadz(11_int8), popcnt(11_int8), poppar(11_int8)] == [4, 3, 1]), '19')

    call check(all([sum_prefix(b, dim=2)] == [2, 0, 5, 4, 12, 6]), 'a scan along a dimension')
    call check(all(sum_prefix(sort_down(ten(1:9:2)), mask=T) == [5, 8, 11, 12, 13]), 'a section, and a scalar mask')
    call check(all([sum_scatter(four, b, indx1=to, indx2=3, mask=four > 1)] == [2, 0, 3, 4, 9, 9]), 'a scalar index')
    call check(all(keys(grade_down(keys, dim=1)) == sort_down(keys)), 'a grade as a subscript')
    call check(size(maxval_prefix(keys(2:1))) == 0, 'an empty array')
    call check(all(sum_scatter(keys(2:1), four, to(2:1)) == four), 'an empty scatter')
    call MPI_Initialized(is_started, error)
    call check(.not. is_started, 'MPI has not started')
  end subroutine

  subroutine on_distributed_arrays(for_numbers, for_flags)
    type(hpf_format), intent(in) :: for_numbers, for_flags
    type(hpf_integer4) :: matrix
    type(hpf_integer1) :: eleven
    integer :: copied(3)
    logical :: found(3)
    formats = [for_numbers, for_flags]
    call expect(sum_prefix(numbers(five), segment=flags(s)), [1, 3, 6, 4, 9], '1')
    call expect(sum_suffix(numbers(five), segment=flags(s)), [6, 5, 3, 9, 5], '2')
    call expect(copy_prefix(numbers(five), segment=flags(s)), [1, 1, 1, 4, 4], '3')
    call expect(sum_scatter(numbers([1, 2, 3, 1]), numbers([4, -5, 7]), numbers(to)), [7, -1, 7], '4')
    call expect(count_scatter(flags([T, T, T, F]), numbers([1, -1, 0]), numbers(to)), [3, 0, 0], '5')
    call hpf_get(any_scatter(flags([T, F, F, F]), flags([F, F, T]), numbers(to)), found)
    call check(all(found .eqv. [T, F, T]), '6')
    call hpf_get(copy_scatter(numbers(four), numbers([7, 8, 9]), numbers(to)), copied)
    call check(all(copied == [1, 3, 9] .or. copied == [2, 4, 9]), '7')
    call check(all(shape(grade_up(numbers(keys))) == [1, 5]), 'the shape of 8')
    call expect(grade_up(numbers(keys)), [5, 2, 1, 3, 4], '8')
    call expect(sort_up(numbers(keys)), [-10, 20, 30, 30, 40], '9')
    call check(iparity(numbers([13, 8, 3, 2])) == 4, '10')
    call hpf_distribute(matrix, shape(b), formats)
    matrix = b
    call expect(iparity(matrix, dim=1), [2, 7, 5], '11')
    call expect(iparity(matrix, dim=2), [6, 6], '12')
    call expect(ilen(numbers([4, -4])), [3, 2], '13 and 14')
    call expect(sum_prefix(numbers(ten), segment=flags(changes)), [1, 3, 6, 4, 9, 6, 7, 2, 3, 7], '15')
    call expect(sum_prefix(numbers(four), exclusive=T), [0, 1, 3, 6], '16')
    call expect(product_prefix(numbers(four), exclusive=T), [1, 1, 2, 6], '17')
    call expect(product_prefix(array=numbers(four), mask=flags([T, F, T, F])), [1, 1, 3, 3], '18')
    call hpf_distribute(eleven, [1], formats(:1))
    eleven = 11
    call expect(leadz(eleven), [4], '19, LEADZ')
    call expect(popcnt(eleven), [3], '19, POPCNT')
    call expect(poppar(eleven), [1], '19, POPPAR')

    call expect(sum_prefix(matrix, dim=2), [2, 0, 5, 4, 12, 6], 'a scan along a dimension')
    call expect(sum_scatter(numbers(four), matrix, numbers(to), numbers([3, 3, 1, 3]), flags(four > 1)), &
      [2, 3, 3, 4, 9, 6], 'a mask without its keyword')
    call hpf_free(matrix)
    call hpf_free(eleven)
  end subroutine

  type(hpf_integer4) function numbers(values)
    integer, intent(in) :: values(:)
    call hpf_distribute(numbers, shape(values), formats(:1))
    numbers = values
    call hpf_temporary(numbers)
  end function

  type(hpf_logical) function flags(values)
    logical, intent(in) :: values(:)
    call hpf_distribute(flags, shape(values), formats(2:))
    flags = values
    call hpf_temporary(flags)
  end function

  include 'check.inc'
end program
