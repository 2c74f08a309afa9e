/* The report has the line that has started the request.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Request r;
    MPI_Irecv(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &r); /* here */
    MPI_Wait(&r, MPI_STATUS_IGNORE);                            /* here */
}
