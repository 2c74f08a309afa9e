program late
  use mpi_f08
  implicit none
  integer :: rank, step
  double precision :: x = 0, y, start
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 1, 10
    start = MPI_Wtime()
    do while (rank == 1 .and. MPI_Wtime() - start < 0.15d0)
    end do
    call MPI_Allreduce(x, y, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD) ! @allreduce
  end do
  call MPI_Finalize()
end program
