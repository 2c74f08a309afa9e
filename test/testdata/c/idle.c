/* Each rank joins the job, prints its pid without flushing, and waits to be ended. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d\n", (int)getpid());
    for (;;)
        pause();
}
