/* Only one of two requests has been set.
 * Ranks: 1. Error: a request is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r[2];
    memset(r, 0x5a, sizeof r);
    MPI_Ibarrier(MPI_COMM_WORLD, &r[0]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE); /* here, on rank 0 */
}
