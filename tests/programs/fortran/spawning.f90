! Starts copies of itself, which send back the arguments that they were given.
program spawning
  use mpi_f08
  implicit none
  type(MPI_Comm) :: parent, children
  character(len=4096) :: itself
  character(len=16) :: arguments(2, 3), first, second
  character(len=32) :: said, heard(2)
  integer :: codes(2)

  call MPI_Init()
  call MPI_Comm_get_parent(parent)
  if (parent /= MPI_COMM_NULL) then
    call get_command_argument(1, first)
    call get_command_argument(2, second)
    said = trim(first)//'|'//second
    call MPI_Gather(said, 32, MPI_CHARACTER, heard, 0, MPI_CHARACTER, 0, parent)
    call MPI_Comm_disconnect(parent)
  else
    call get_command_argument(0, itself)
    call MPI_Comm_spawn(itself, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, &
                        MPI_ERRCODES_IGNORE)
    call listen
    call check(heard(1) == '|', 'a child without arguments')

    arguments(1, :) = [character(len=16) :: ' two words', 'more', ' ']
    arguments(2, :) = [character(len=16) :: 'alone', ' ', 'not this']
    codes = -1
    call MPI_Comm_spawn_multiple(2, [itself, itself], arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], &
                                 0, MPI_COMM_SELF, children, codes)
    call listen
    call check(all(codes == MPI_SUCCESS), 'both children started')
    call check(heard(1) == 'two words|more' .and. heard(2) == 'alone|', 'each child got its row')
    print '(a)', 'the children answered'
  end if
  call MPI_Finalize()

contains
  subroutine listen
    call MPI_Gather(said, 0, MPI_CHARACTER, heard, 32, MPI_CHARACTER, MPI_ROOT, children)
    call MPI_Comm_disconnect(children)
  end subroutine

  include 'check.inc'
end program
