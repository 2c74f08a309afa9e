/* A send to nobody has a request too.
 * Ranks: 1. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &r); /* here, on rank 0 */
}
