/* A request that is canceled still needs its wait.
 * Ranks: 1. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    MPI_Cancel(&r);
}
