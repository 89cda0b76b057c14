! What the tests of hpf_library share. It goes after `contains`.
subroutine check(holds, what)
  logical, intent(in) :: holds
  character(*), intent(in) :: what
  if (.not. holds) error stop 'this does not hold: ' // what
end subroutine

! The whole array is these values in Fortran's order, on every rank.
subroutine expect(array, values, what)
  type(hpf_integer4), intent(in) :: array
  integer, intent(in) :: values(:)
  character(*), intent(in) :: what
  integer :: found(size(values))
  call hpf_get(array, found)
  call check(all(found == values), what)
end subroutine
