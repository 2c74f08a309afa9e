/* To wait at once makes a send a blocking one.
 * Ranks: 2. Deadlock: the program works only because a send is buffered. */
#include "../wrong.h"

static void run(int rank) {
    int x;
    MPI_Request r;
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &r); /* here */
    MPI_Wait(&r, MPI_STATUS_IGNORE);                               /* here */
    MPI_Recv(&x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
