/* The start is missing.
 * Ranks: 1. Warning: a persistent request is waited for, and has never been started. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Send_init(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE); /* here, on rank 0 */
    MPI_Request_free(&r);
}
