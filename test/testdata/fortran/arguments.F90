! Each kind of argument that Fortran passes in another way than C does.
#include "binding.inc"

program arguments
  use checks
  implicit none
  call begin()
  call special_addresses()
  call requests()
  call arrays_of_types()
  call logicals()
  call strings()
  call functions()
  call finish()
contains
  subroutine special_addresses()
    integer, volatile :: x
    integer :: in, out, none(1)
    integer(aint) :: at(1)
    logical :: weighted
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Comm) :: ring
    x = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    CHECK(x == ranks*(ranks + 1)/2)

    x = 7 + rank
    call MPI_Get_address(x, at(1), e)
    call MPI_Type_create_hindexed(1, [1], at, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, e)
    call MPI_Type_free(absolute, e)
    CHECK(x == 7 .and. absolute == MPI_DATATYPE_NULL)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, in, out, weighted, e)
    CHECK(in == 1 .and. .not. weighted)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, none, MPI_WEIGHTS_EMPTY, 0, none, MPI_WEIGHTS_EMPTY, &
                                        MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, in, out, weighted, e)
    CHECK(in == 0 .and. weighted)
  end subroutine

  subroutine requests()
    integer, parameter :: n = 100 ! more than the bindings keep on the stack
    integer, asynchronous :: got(n)
    integer :: i, which, done, indices(n)
    HANDLE(MPI_Request) :: pending(n)
    STATUS(status)
    STATUSES(statuses, n)
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), e)
    end do
    call MPI_Send(-3, 1, MPI_INTEGER, 0, 3, MPI_COMM_SELF, e)
    call MPI_Waitany(n, pending, which, status, e)
    CHECK(which == 3 .and. FIELD(status, MPI_TAG) == 3 .and. pending(3) == MPI_REQUEST_NULL)
    call MPI_Get_count(status, MPI_INTEGER, done, e)
    CHECK(done == 1 .and. got(3) == -3)

    call MPI_Send(-1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, e)
    call MPI_Send(-n, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, e)
    call MPI_Waitsome(n, pending, done, indices, statuses, e)
    CHECK(done == 2 .and. all(indices(:2) == [1, n]) .and. FIELD_OF(statuses, 2, MPI_TAG) == n)

    do i = 1, n
      if (pending(i) /= MPI_REQUEST_NULL) call MPI_Send(-i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, e)
    end do
    call MPI_Waitall(n, pending, MPI_STATUSES_IGNORE, e)
    CHECK(all(got == [(-i, i=1, n)]))
    call MPI_Waitany(n, pending, which, MPI_STATUS_IGNORE, e)
    CHECK(which == MPI_UNDEFINED .and. FIELD(MPI_STATUS_IGNORE, MPI_TAG) == 0)
  end subroutine

  subroutine arrays_of_types()
    integer :: i, ones(ranks), bytes(ranks), sent(ranks), got(ranks), integers(3)
    integer(aint) :: places(2)
    HANDLE(MPI_Datatype) :: types(ranks), pair, parts(3)
    ones = 1
    bytes = [(4*i, i=0, ranks - 1)]
    types = MPI_INTEGER
    sent = [(10*rank + i, i=0, ranks - 1)]
    call MPI_Alltoallw(sent, ones, bytes, types, got, ones, bytes, types, MPI_COMM_WORLD, e)
    CHECK(all(got == [(10*i + rank, i=0, ranks - 1)]))

    parts = [MPI_REAL, MPI_LOGICAL, MPI_BYTE]
    call MPI_Type_create_struct(2, [1, 1], [0_aint, 8_aint], parts, pair, e)
    parts(:2) = MPI_BYTE
    call MPI_Type_get_contents(pair, 3, 2, 2, integers, places, parts, e)
    CHECK(parts(1) == MPI_REAL .and. parts(2) == MPI_LOGICAL .and. places(2) == 8)
  end subroutine

  subroutine logicals()
    integer :: dims(2), coords(2)
    logical :: periods(2), yes
    HANDLE(MPI_Comm) :: grid
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.false., .true.], .false., grid, e)
    call MPI_Cart_get(grid, 2, dims, periods, coords, e)
    CHECK(all(periods .eqv. [.false., .true.]))
    call MPI_Allreduce(rank == 0, yes, 1, MPI_LOGICAL, MPI_LOR, grid, e)
    CHECK(yes .eqv. .true.)
  end subroutine

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: short(2)
    integer :: length
    logical :: found
    HANDLE(MPI_Info) :: info
    call MPI_Comm_set_name(MPI_COMM_SELF, ' just me  ', e)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    CHECK(name == ' just me' .and. length == 8)

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', '  a long value  ', e)
    short = 'kept'
    call MPI_Info_get(info, 'key', 8, short(1), found, e)
    CHECK(found .and. short(1) == 'a long v' .and. short(2) == 'kept')
    call MPI_Info_get(info, 'other', 8, short(2), found, e)
    CHECK(.not. found .and. short(2) == 'kept')
#ifndef OPENMPI
    length = 6
    call MPI_Info_get_string(info, 'key', length, name, found, e)
    CHECK(name == 'a long' .and. length == 12)
#endif
  end subroutine

  subroutine functions()
    double precision :: before
    class(*), allocatable :: anything
    integer :: bytes
    before = MPI_Wtime()
    CHECK(before > 0 .and. PMPI_Wtime() >= before .and. MPI_Wtick() < 1)
    call PMPI_Type_size(MPI_DOUBLE_COMPLEX, bytes, e)
    CHECK(bytes == 16)
#ifndef MPIF_H
    CHECK(MPI_Aint_diff(MPI_Aint_add(2_aint**40, 5_aint), 2_aint) == 2_aint**40 + 3)
    call MPI_Sizeof([1d0, 2d0], bytes, e)
    CHECK(bytes == 8)
#endif
    allocate (anything, source=MPI_COMM_SELF)
    CHECK(storage_size(anything) == 32)
  end subroutine
end program
