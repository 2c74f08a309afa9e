/* A persistent request is started while it is active.
 * Ranks: 1. Error: a request is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    int x;
    MPI_Recv_init(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r);
    MPI_Start(&r);
    MPI_Start(&r); /* here, on rank 0 */
}
