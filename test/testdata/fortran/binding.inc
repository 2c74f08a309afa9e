! One source serves mpif.h, the module mpi and mpi_f08, as MPIF_H, USE_MPI or USE_MPI_F08 says.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) name
#define STATUSES(name, n) type(MPI_Status) name(n)
#define FIELD(status, name) status%name
#define FIELD_OF(statuses, i, name) statuses(i)%name
#define NUMBER(handle) handle%MPI_VAL
#else
#define HANDLE(kind) integer
#define STATUS(name) integer name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer name(MPI_STATUS_SIZE, n)
#define FIELD(status, name) status(name)
#define FIELD_OF(statuses, i, name) statuses(name, i)
#define NUMBER(handle) handle
#endif
#define CHECK(condition) call check_at(condition, __LINE__)

module checks
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer, parameter :: aint = MPI_ADDRESS_KIND
  integer :: rank, ranks, e
contains
  subroutine check_at(right, line)
    logical, intent(in) :: right
    integer, intent(in) :: line
    if (right) return
    print '(a,i0,a,i0)', 'rank ', rank, ': not so at line ', line
    call MPI_Abort(MPI_COMM_WORLD, 1, e)
  end subroutine

  subroutine begin()
    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  end subroutine

  subroutine finish()
    call MPI_Finalize(e)
    if (rank == 0) print '(a)', 'ok'
  end subroutine
end module
