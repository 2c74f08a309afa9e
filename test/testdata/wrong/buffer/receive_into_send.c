/* An exchange has one buffer for both ways.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int x = rank;
    MPI_Request r;
    MPI_Isend(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &r);               /* here */
    MPI_Recv(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here */
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
