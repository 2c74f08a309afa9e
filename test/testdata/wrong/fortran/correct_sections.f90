! Rows of a matrix interleave, and the bindings' copies of them are not the program's doing.
! Ranks: 2. Correct.
program right
  use mpi_f08
  integer :: rank
  real, asynchronous :: u(4, 4) = 0
  type(MPI_Request) :: requests(2)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Irecv(u(1, :), 4, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(u(2, :), 4, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
  u(3, :) = 1
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call MPI_Finalize()
end program
