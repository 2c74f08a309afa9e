! Commands and their arguments, which only the root passes. Each child sends back its own.
#include "binding.inc"

program spawn
  use checks
  implicit none
  character(len=200) :: self
  character(len=8) :: words(2, 3), heard
  HANDLE(MPI_Comm) :: parent, children
  integer :: codes(2), i
  call begin()
  call MPI_Comm_get_parent(parent, e)
  if (parent /= MPI_COMM_NULL) then
    heard = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, self)
      heard = trim(heard)//'|'//self
    end do
    call MPI_Send(heard, 8, MPI_CHARACTER, 0, 0, parent, e)
    call MPI_Comm_disconnect(parent, e)
    call MPI_Finalize(e)
    stop
  end if

  call get_command_argument(0, self)
  call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, e)
  call hear([character(8) :: ''])
  call MPI_Comm_spawn(self, ['a b', ' c ', '   '], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, codes, e)
#ifdef USE_MPI_F08
  call hear(['|a b| c'])
#else
  call hear(['|a b|c'])
#endif
  words(1, :) = ['1', '2', ' ']
  words(2, :) = ['3', ' ', 'x']
  codes = -1
  call MPI_Comm_spawn_multiple(merge(2, huge(1), rank == 0), [self, self], words, [1, 1], &
                               [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes, e)
  CHECK(all(codes == MPI_SUCCESS))
  call hear(['|1|2', '|3  '])
  call finish()
contains
  subroutine hear(want)
    character(len=*), intent(in) :: want(:)
    do i = 1, merge(size(want), 0, rank == 0)
      call MPI_Recv(heard, 8, MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE, e)
      CHECK(heard == want(i))
    end do
    call MPI_Comm_disconnect(children, e)
  end subroutine
end program
