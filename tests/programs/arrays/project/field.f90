! A module of the user's own, through which a program may use the arrays without naming hpf_library.
module field
  use hpf_library
  implicit none
  type(hpf_real8) :: heights
end module
