/* A barrier stands in for the wait.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    if (rank == 1)
        MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    else
        MPI_Send(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}
