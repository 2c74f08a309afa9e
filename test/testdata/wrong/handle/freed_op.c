/* A copy of the handle outlives the op.
 * Ranks: 2. Error: an op is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Op op;
    int all;
    MPI_Op_create(keep, 1, &op);
    MPI_Op copy = op;
    MPI_Op_free(&op);                                             /* here */
    MPI_Allreduce(&rank, &all, 1, MPI_INT, copy, MPI_COMM_WORLD); /* here */
}
