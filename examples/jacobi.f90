! Heat spreads over a square plate from one hot edge. Each sweep gives a point the mean of its four neighbours.
! The plate is a distributed array, and the lines that are printed are the same on any number of ranks.
!
!     muster run -n 4 examples/jacobi.f90 [POINTS_A_SIDE [SWEEPS]]
program jacobi
  use, intrinsic :: iso_fortran_env, only: real64
  use hpf_library
  implicit none
  type(hpf_real8) :: old, new
  real(real64), pointer, contiguous :: u(:, :), v(:, :)
  real(real64) :: change, probe
  integer :: n, sweeps, sweep, first, last

  n = argument(1, 200)
  sweeps = argument(2, 500)

  ! Each rank has a block of columns. The shadows hold its neighbours' columns, and the plate's fixed edges.
  call hpf_distribute(old, [n, n], [hpf_collapsed(), hpf_block()], shadow=[1, 1])
  call hpf_align(new, old)
  call hpf_local(old, u)
  call hpf_local(new, v)
  u(0, :) = 100
  v(0, :) = 100
  first = hpf_first(old, 2)
  last = hpf_last(old, 2)

  do sweep = 1, sweeps
    ! Only the two outer columns need the neighbours', so the others are done while those travel.
    call hpf_halo_start(old)
    call relax(u, v, first + 1, last - 1)
    call hpf_halo_wait(old)
    if (last >= first) call relax(u, v, first, first)
    if (last > first) call relax(u, v, last, last)
    call hpf_swap(old, new)
    call hpf_local(old, u)
    call hpf_local(new, v)
  end do

  call measure(u, v)
  change = maxval(new)
  call hpf_get(old, probe, start=[min(n, 5), (n + 1) / 2])
  if (my_processor() == 0) then
    print '(i0, a, i0, a, i0, a)', n, ' x ', n, ' points, ', sweeps, ' sweeps'
    print '(a, f14.10)', 'largest change in the last sweep:', change
    print '(a, f14.10)', 'temperature near the hot edge:   ', probe
  end if
  call hpf_free(old)
  call hpf_free(new)

contains

  ! As arguments, the arrays are known not to overlap, which as pointers they are not.
  subroutine relax(u, v, from, to)
    real(real64), intent(in), contiguous :: u(0:, first - 1:)
    real(real64), intent(inout), contiguous :: v(0:, first - 1:)
    integer, intent(in) :: from, to
    integer :: i, j
    do j = from, to
      do i = 1, n
        v(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)) / 4
      end do
    end do
  end subroutine

  subroutine measure(u, v)
    real(real64), intent(in), contiguous :: u(:, :)
    real(real64), intent(inout), contiguous :: v(:, :)
    v = abs(u - v)
  end subroutine

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(20) :: text
    argument = default
    call get_command_argument(position, text)
    if (text /= '') read (text, *) argument
  end function
end program
