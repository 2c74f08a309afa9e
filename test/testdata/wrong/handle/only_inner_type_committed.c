/* The commit of a type does not pass to one that is built on it.
 * Ranks: 2. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[4] = {0};
    MPI_Datatype pair, quad;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Type_contiguous(2, pair, &quad);      /* here */
    MPI_Bcast(x, 1, quad, 0, MPI_COMM_WORLD); /* here */
}
