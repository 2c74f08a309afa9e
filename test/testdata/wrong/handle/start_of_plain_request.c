/* Only a persistent request can be started.
 * Ranks: 1. Error: a request is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    int x;
    MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r);
    MPI_Start(&r); /* here, on rank 0 */
}
