/* A collective cannot be canceled.
 * Ranks: 1. Error: a request is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Ibarrier(MPI_COMM_WORLD, &r);
    MPI_Cancel(&r); /* here, on rank 0 */
}
