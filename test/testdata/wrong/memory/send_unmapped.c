/* The buffer has been given back to the system.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    int *x = pages(1, PROT_READ | PROT_WRITE), in;
    munmap(x, PAGE);
    if (rank == 0)
        MPI_Send(x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
