/* Nobody waits for the send, or receives it.
 * Ranks: 2. Error: a message is never received. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    MPI_Isend(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &r); /* here */
    MPI_Request_free(&r);
}
