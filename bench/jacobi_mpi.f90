! examples/jacobi.f90, written by hand in MPI. It takes the same arguments, and prints the same lines.
program jacobi_mpi
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none
  real(real64), allocatable, asynchronous :: u(:, :), v(:, :), spare(:, :)
  real(real64) :: own(2), results(2)
  type(MPI_Request) :: requests(4)
  integer :: n, sweeps, sweep, first, last, rank, ranks, width, left, right

  n = argument(1, 200)
  sweeps = argument(2, 500)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  width = (n + ranks - 1) / ranks
  first = min(rank * width, n) + 1
  last = min(first + width - 1, n)
  left = merge(rank - 1, MPI_PROC_NULL, first > 1 .and. first <= n)
  right = merge(rank + 1, MPI_PROC_NULL, last < n)
  allocate(u(0:n + 1, first - 1:last + 1), v(0:n + 1, first - 1:last + 1), source=0.0_real64)
  u(0, :) = 100
  v(0, :) = 100

  do sweep = 1, sweeps
    call MPI_Irecv(u(1, first - 1), n, MPI_DOUBLE_PRECISION, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(u(1, last + 1), n, MPI_DOUBLE_PRECISION, right, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Isend(u(1, first), n, MPI_DOUBLE_PRECISION, left, 0, MPI_COMM_WORLD, requests(3))
    call MPI_Isend(u(1, last), n, MPI_DOUBLE_PRECISION, right, 0, MPI_COMM_WORLD, requests(4))
    call relax(u, v, first + 1, last - 1)
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
    if (last >= first) call relax(u, v, first, first)
    if (last > first) call relax(u, v, last, last)
    call move_alloc(u, spare)
    call move_alloc(v, u)
    call move_alloc(spare, v)
  end do

  ! No temperature is below 0, so one maximum brings the probe's too.
  own = [maxval(abs(u(1:n, first:last) - v(1:n, first:last))), 0.0_real64]
  if (first <= (n + 1) / 2 .and. (n + 1) / 2 <= last) own(2) = u(min(n, 5), (n + 1) / 2)
  call MPI_Reduce(own, results, 2, MPI_DOUBLE_PRECISION, MPI_MAX, 0, MPI_COMM_WORLD)
  if (rank == 0) then
    print '(i0, a, i0, a, i0, a)', n, ' x ', n, ' points, ', sweeps, ' sweeps'
    print '(a, f14.10)', 'largest change in the last sweep:', results(1)
    print '(a, f14.10)', 'temperature near the hot edge:   ', results(2)
  end if
  call MPI_Finalize()

contains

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

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(20) :: text
    argument = default
    call get_command_argument(position, text)
    if (text /= '') read (text, *) argument
  end function
end program
