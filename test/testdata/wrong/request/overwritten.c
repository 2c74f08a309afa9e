/* Only the last request of a loop is kept.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x[3];
    MPI_Request r = MPI_REQUEST_NULL;
    for (int i = 0; i < 3; i++)
        if (rank == 0)
            MPI_Isend(&x[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
        else
            MPI_Recv(&x[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
