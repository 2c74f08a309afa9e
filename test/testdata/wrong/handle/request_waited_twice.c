/* A copy of a request is waited for as well.
 * Ranks: 1. Error: a request is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Ibarrier(MPI_COMM_WORLD, &r);
    MPI_Request copy = r;
    MPI_Wait(&r, MPI_STATUS_IGNORE);    /* here, on rank 0 */
    MPI_Wait(&copy, MPI_STATUS_IGNORE); /* here, on rank 0 */
}
