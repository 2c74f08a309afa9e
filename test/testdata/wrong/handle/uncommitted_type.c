/* The type lacks its commit.
 * Ranks: 2. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {0};
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);   /* here */
    MPI_Bcast(x, 1, pair, 0, MPI_COMM_WORLD); /* here */
}
