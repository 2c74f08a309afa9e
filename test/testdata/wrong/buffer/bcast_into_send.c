/* A broadcast writes to what is being sent.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    MPI_Request r = MPI_REQUEST_NULL;
    if (rank == 1)
        MPI_Isend(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);            /* here */
    if (rank == 0)
        MPI_Recv(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
