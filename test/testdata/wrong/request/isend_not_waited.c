/* The wait is missing.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    if (rank == 0)
        MPI_Isend(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    else
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
