/* Neither end blocks.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    long n = 1;
    double d;
    MPI_Request r;
    if (rank == 0)
        MPI_Isend(&n, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    else
        MPI_Irecv(&d, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 1 */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
