! Array sections with gaps, and the other things that only mpi_f08 has, on two ranks.
#define USE_MPI_F08
#include "binding.inc"

program sections
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  integer, asynchronous :: a(4, 5, 3), b(4, 5, 3)
  integer :: first(4, 5, 3), want(4, 5, 3), i
  call begin()
  first = reshape([(i, i=1, size(a))], shape(a))
  call blocking()
  call partly_filled()
  call items_across_gaps()
  call collective_requests()
  call windows()
  call shared_row()
  call large_counts()
  call finish()
contains
  subroutine reset()
    a = first
    b = 0
    want = 0
  end subroutine

  subroutine blocking()
    call reset()
    call MPI_Allreduce(a(4:1:-1, 2, 1), b(3, 2:, 2), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    want(3, 2:, 2) = 2*first(4:1:-1, 2, 1)
    CHECK(all(b == want))
  end subroutine

  ! The count ends within a row of each dimension.
  subroutine partly_filled()
    type(MPI_Request) :: r(2)
    type(MPI_Status) :: s(2)
    integer :: n, flat(18)
    call reset()
    call MPI_Irecv(b(2:3, ::2, :), 15, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, r(1))
    call MPI_Isend(a(3, 5:1:-1, :), 15, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, r(2))
    call MPI_Waitall(2, r, s)
    call MPI_Get_count(s(1), MPI_INTEGER, n)
    flat = [first(3, 5:1:-1, :), 0, 0, 0]
    want(2:3, ::2, :) = reshape(flat, [2, 3, 3])
    CHECK(n == 15 .and. all(b == want))
  end subroutine

  subroutine items_across_gaps()
    type(MPI_Request) :: r
    type(MPI_Datatype) :: pair
    call reset()
    call MPI_Type_contiguous(2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    call MPI_Irecv(b(1, :, 1), 2, pair, 0, 0, MPI_COMM_SELF, r)
    b(1, 5, 1) = -1 ! which the receive does not cover
    call MPI_Send(a, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(r, MPI_STATUS_IGNORE)
    want(1, :, 1) = [1, 2, 3, 4, -1]
    CHECK(all(b == want))
  end subroutine

  subroutine collective_requests()
    type(MPI_Request) :: r
    call reset()
    call MPI_Iallgather(a(1 + rank, :2, 1), 2, MPI_INTEGER, b(2, :4, 3), 2, MPI_INTEGER, MPI_COMM_WORLD, r)
    call MPI_Wait(r, MPI_STATUS_IGNORE)
    want(2, :4, 3) = [1, 5, 2, 6]
    CHECK(all(b == want))

    call MPI_Allreduce_init(a(1, :, 1), b(4, :, 1), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, r)
    do i = 1, 2
      a(1, :, 1) = i
      call MPI_Start(r)
      call MPI_Wait(r, MPI_STATUS_IGNORE)
      CHECK(all(b(4, :, 1) == 2*i))
    end do
    call MPI_Request_free(r)
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    integer :: code, class
    call reset()
    call MPI_Win_create(a, 4_aint*size(a), 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(2, :, 2), 5, MPI_INTEGER, 1 - rank, 10_aint, 5, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    want(2, :, 2) = [(i, i=11, 15)]
    CHECK(all(b == want))

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(a(1, :, 1), 20_aint, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_BUFFER)
  end subroutine

  ! A blocking call must leave alone what a request fills meanwhile, and stay within its section.
  subroutine shared_row()
    type(MPI_Request) :: request
    integer :: code, class
    call reset()
    if (rank == 0) then
      call MPI_Irecv(b(1, 4:, 1), 2, MPI_INTEGER, 1, 1, MPI_COMM_WORLD, request)
      call MPI_Sendrecv(i, 0, MPI_INTEGER, 1, 0, b(1, :, 1), 3, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      CHECK(all(b(1, :, 1) == [1, 2, 3, 4, 5]))
    else
      call MPI_Recv(i, 0, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      call MPI_Send([4, 5], 2, MPI_INTEGER, 0, 1, MPI_COMM_WORLD)
      call MPI_Send([1, 2, 3], 3, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
    end if
    call MPI_Recv(b(1, :, 1), 6, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_BUFFER)
  end subroutine

  subroutine large_counts()
    type(MPI_Datatype) :: long
    integer(MPI_COUNT_KIND) :: bytes
    integer, target :: room(1000)
    type(c_ptr) :: detached
    integer(aint), volatile :: address ! MPICH's module lets the compiler think that room's address is not kept
    call MPI_Type_contiguous(2_MPI_COUNT_KIND**33, MPI_BYTE, long)
    call MPI_Type_size(long, bytes)
    CHECK(bytes == 2_MPI_COUNT_KIND**33)
    call MPI_Buffer_attach(room, 4000)
    call MPI_Buffer_detach(detached, bytes)
    address = transfer(detached, address)
    CHECK(address == transfer(c_loc(room), address) .and. bytes == 4000)
  end subroutine
end program
