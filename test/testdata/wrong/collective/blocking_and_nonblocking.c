/* A nonblocking call does not match a blocking one.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Ibarrier(MPI_COMM_WORLD, &r); /* here, on rank 0 */
    else
        MPI_Barrier(MPI_COMM_WORLD); /* here, on rank 1 */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
