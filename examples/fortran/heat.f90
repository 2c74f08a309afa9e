! Solves the heat equation on a square plate whose edges are held at zero.
!
!     muster run -n 4 examples/fortran/heat.f90
!
! Each rank owns a band of rows. Fortran stores by columns, so a row is an array section with gaps, which the
! nonblocking calls take as it is. The plate starts as one sine wave, which the scheme shrinks by a known factor a
! step, so the result can be checked at every point.
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none

  integer, parameter :: n = 256, steps = 500
  real(real64), parameter :: angle = acos(-1.0_real64)/(n + 1)
  ! The diffusivity times the time step over the square of the spacing. The scheme is stable up to 0.25.
  real(real64), parameter :: rate = 0.2_real64

  real(real64), allocatable, asynchronous :: plate(:, :) ! a rank's rows, framed by its neighbours' and the cold edge
  real(real64), allocatable :: wave(:, :)
  real(real64) :: peak, error
  type(MPI_Comm) :: line
  integer :: rank, ranks, up, down, top, rows, step, i, j

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks > n) error stop 'heat: there are more ranks than rows'
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .true., line)
  call MPI_Comm_rank(line, rank)
  call MPI_Cart_shift(line, 0, 1, up, down)
  top = rank*n/ranks
  rows = (rank + 1)*n/ranks - top

  wave = reshape([((sin(angle*(top + i))*sin(angle*j), i=1, rows), j=1, n)], [rows, n])
  allocate (plate(0:rows + 1, 0:n + 1), source=0.0_real64)
  plate(1:rows, 1:n) = wave
  do step = 1, steps
    call swap_edges()
    plate(1:rows, 1:n) = (1 - 4*rate)*plate(1:rows, 1:n) + rate*(plate(:rows - 1, 1:n) + plate(2:, 1:n) + &
                                                                 plate(1:rows, :n - 1) + plate(1:rows, 2:))
  end do

  peak = maxval(plate(1:rows, 1:n))
  error = maxval(abs(plate(1:rows, 1:n) - wave*(1 - 8*rate*sin(angle/2)**2)**steps))
  call MPI_Allreduce(MPI_IN_PLACE, peak, 1, MPI_REAL8, MPI_MAX, line)
  call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_REAL8, MPI_MAX, line)
  call MPI_Comm_free(line)
  call MPI_Finalize()
  if (.not. error < 1e-12_real64) error stop 'heat: the result is wrong'
  if (rank == 0) print '(3(a,i0),a,f11.9,a)', 'heat: ', n, 'x', n, ' points, ', steps, ' steps, peak ', peak, ': ok'

contains

  subroutine swap_edges()
    type(MPI_Request) :: requests(4)
    call MPI_Irecv(plate(0, 1:n), n, MPI_REAL8, up, 0, line, requests(1))
    call MPI_Irecv(plate(rows + 1, 1:n), n, MPI_REAL8, down, 0, line, requests(2))
    call MPI_Isend(plate(1, 1:n), n, MPI_REAL8, up, 0, line, requests(3))
    call MPI_Isend(plate(rows, 1:n), n, MPI_REAL8, down, 0, line, requests(4))
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
  end subroutine

end program
