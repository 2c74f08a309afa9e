! The array is updated before the wait.
! Ranks: 2. Error: a buffer is changed while an operation owns it.
program wrong
  use mpi_f08
  integer :: rank
  double precision, asynchronous :: u(10) = 0
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    call MPI_Isend(u, 10, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, request) ! here, on rank 0
    u = u + 1
    call MPI_Wait(request, MPI_STATUS_IGNORE) ! here, on rank 0
  else
    call MPI_Recv(u, 10, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end if
  call MPI_Finalize()
end program
