/* A spare receive is not canceled.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    static int x;
    MPI_Request r;
    MPI_Irecv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &r); /* here */
}
