/* A rank that watches the clock as it polls will go on.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0, found;
    for (double start = MPI_Wtime(); rank == 0 && MPI_Wtime() < start + 2;)
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
