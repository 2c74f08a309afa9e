/* A copy of the handle outlives the type.
 * Ranks: 2. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {0};
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Datatype copy = pair;
    MPI_Type_free(&pair);                     /* here */
    MPI_Bcast(x, 1, copy, 0, MPI_COMM_WORLD); /* here */
}
