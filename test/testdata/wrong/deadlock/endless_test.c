/* A loop tests for a message that is never sent.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int x, done = rank;
    MPI_Request r;
    if (rank == 0)
        MPI_Irecv(&x, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
    while (!done)
        MPI_Test(&r, &done, MPI_STATUS_IGNORE); /* here */
}
