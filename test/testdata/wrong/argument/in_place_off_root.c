/* Only the root may reduce in place.
 * Ranks: 2. Error: a buffer is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x = rank;
    MPI_Reduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* here */
}
