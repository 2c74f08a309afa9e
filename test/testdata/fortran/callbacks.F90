! The program's procedures that MPI calls, and attributes that go between it and callbacks.c.
#include "binding.inc"

module procedures
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  integer(aint), parameter :: big = 2_aint**40
  integer(aint) :: deleted = 0
  integer :: handled = 0
  HANDLE(MPI_Comm) :: blamed
  interface
    integer(c_int64_t) function c_reads(comm, key) bind(C)
      import
      integer(c_int), value :: comm, key
    end function
    integer(c_int64_t) function c_sets(comm, key) bind(C)
      import
      integer(c_int), value :: comm, key
    end function
  end interface
contains
#ifdef USE_MPI_F08
  subroutine append_digit(first, second, n, datatype)
    type(c_ptr), value :: first, second
    integer, pointer :: in(:), inout(:)
#else
  subroutine append_digit(in, inout, n, datatype)
    integer :: in(*), inout(*)
#endif
    integer :: n
    HANDLE(MPI_Datatype) :: datatype
#ifdef USE_MPI_F08
    call c_f_pointer(first, in, [n])
    call c_f_pointer(second, inout, [n])
#endif
    CHECK(datatype == MPI_INTEGER)
    inout(:n) = 10*in(:n) + inout(:n)
  end subroutine

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    blamed = comm
    handled = code
  end subroutine

  subroutine add_state(comm, key, state, in, out, copied, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: state, in, out
    logical :: copied
    CHECK(comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID)
    out = in + state
    copied = .true.
    code = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: value, state
    CHECK(comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID .and. state == 5)
    deleted = value
    code = MPI_SUCCESS
  end subroutine

  subroutine negate(memory, datatype, n, stored, position, state, code)
#ifdef USE_MPI_F08
    type(c_ptr), value :: memory, stored
#else
    integer, target :: memory(*), stored(*)
#endif
    integer, pointer :: from(:), to(:)
    HANDLE(MPI_Datatype) :: datatype
    integer :: n, code
    integer(MPI_OFFSET_KIND) :: position
    integer(aint) :: state
#ifdef USE_MPI_F08
    call c_f_pointer(memory, from, [n])
    call c_f_pointer(stored, to, [n])
#else
    from => memory(:n)
    to => stored(:n)
#endif
    CHECK(datatype == MPI_INTEGER .and. position == 0 .and. state == big)
    to = -from
    code = MPI_SUCCESS
  end subroutine

  subroutine four_bytes(datatype, extent, state, code)
    HANDLE(MPI_Datatype) :: datatype
    integer(aint) :: extent, state
    integer :: code
    extent = 4
    code = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, code)
    integer(aint) :: state
    STATUS(status)
    integer :: code
    call MPI_Status_set_elements(status, MPI_INTEGER, int(state), code)
  end subroutine

  subroutine release(state, code)
    integer(aint) :: state
    integer :: code
    state = -state
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, code)
    integer(aint) :: state
    logical :: complete
    integer :: code
    if (.not. complete) state = state + 1
    code = MPI_SUCCESS
  end subroutine
end module

program callbacks
  use procedures
  implicit none
  call begin()
  call ops()
  call handlers()
  call attributes()
  call old_attributes()
  call generalized()
  if (rank == 0) call representations()
  call finish()
contains
  subroutine ops()
    HANDLE(MPI_Op) :: op
    integer :: digits
    call MPI_Op_create(append_digit, .false., op, e)
    call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    CHECK(digits == 12)
    call MPI_Op_free(op, e)
    CHECK(op == MPI_OP_NULL)
  end subroutine

  subroutine handlers()
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Comm) :: comm
    integer :: code, class
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(comm, handler, e)
    call MPI_Send(1, 1, MPI_INTEGER, ranks, 0, comm, code)
    call MPI_Error_class(code, class, e)
    CHECK(class == MPI_ERR_RANK .and. handled == code .and. blamed == comm)
  end subroutine

  subroutine attributes()
    HANDLE(MPI_Comm) :: copy
    integer :: key, same, dropped
    integer(aint) :: value, address
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    CHECK(found .and. value >= 32767 .and. value <= huge(1))

    value = 5
    call MPI_Comm_create_keyval(add_state, note_deletion, key, value, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, same, value, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, value, e)
    value = big
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, value, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, dropped, value, e)
    address = c_sets(NUMBER(MPI_COMM_WORLD), same)
    value = 0
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)

    call MPI_Comm_get_attr(copy, key, value, found, e)
    CHECK(found .and. value == big + 5)
    CHECK(c_reads(NUMBER(copy), key) == big + 5)
    call MPI_Comm_get_attr(copy, same, value, found, e)
    CHECK(found .and. value == address)
    CHECK(c_reads(NUMBER(copy), same) == 42)
    call MPI_Comm_get_attr(copy, dropped, value, found, e)
    CHECK(.not. found)
    call MPI_Comm_free(copy, e)
    CHECK(deleted == big + 5)
  end subroutine

  subroutine old_attributes()
#ifndef USE_MPI_F08
    integer :: key, copy, values(2)
    integer(aint) :: wide
    logical :: found
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, e)
    call MPI_Attr_put(MPI_COMM_SELF, key, -9, e)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, e)
    values = 1
    call MPI_Attr_get(copy, key, values(1), found, e)
    call MPI_Comm_get_attr(copy, key, wide, found, e)
    CHECK(all(values == [-9, 1]) .and. wide == -9)
#endif
  end subroutine

  subroutine generalized()
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(aint), volatile :: state
    integer :: n
    state = 3
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    CHECK(n == 4 .and. state == -4)
  end subroutine

  subroutine representations()
    HANDLE(MPI_File) :: file
    integer :: got(2)
    integer(MPI_OFFSET_KIND), parameter :: start = 0
#ifdef USE_MPI
    external MPI_CONVERSION_FN_NULL ! which MPICH 4.0's module lacks
#endif
    call MPI_Register_datarep('negated ', MPI_CONVERSION_FN_NULL, negate, four_bytes, big, e)
    call MPI_File_open(MPI_COMM_SELF, ' numbers ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL, e)
    call MPI_File_write_at(file, start, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_read_at(file, start, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_close(file, e)
    CHECK(all(got == [-1, -2]) .and. file == MPI_FILE_NULL)
    call MPI_File_delete('numbers', MPI_INFO_NULL, e)
    CHECK(e == MPI_SUCCESS)
  end subroutine
end program
