/* One rank has an op of its own.
 * Ranks: 2. Error: the ranks of a reduction name different ops. */
#include "../wrong.h"

static void run(int rank) {
    int all;
    MPI_Op op = MPI_SUM;
    if (rank == 1)
        MPI_Op_create(keep, 1, &op);
    MPI_Reduce(&rank, &all, 1, MPI_INT, op, 0, MPI_COMM_WORLD); /* here */
}
