! As stuck.c, in Fortran, and with a large array on the stack.
module solver
  use mpi_f08
  implicit none
contains
  subroutine converge()
    logical :: held
    do
      inquire(file="hold", exist=held)
      if (.not. held) exit
      call sleep(1)
    end do
  end subroutine

  recursive subroutine exchange()
    double precision :: field(500000)
    field = 1
    call MPI_Bcast(field, size(field), MPI_DOUBLE_PRECISION, 1, MPI_COMM_WORLD)
  end subroutine
end module

program stuck
  use solver
  implicit none
  integer :: rank
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  print "(i0)", getpid()
  flush(6)
  if (rank == 1) call converge()
  call exchange()
  print "(a)", "done"
  call MPI_Finalize()
end program
