/* One buffer is passed twice in the place of MPI_IN_PLACE.
 * Ranks: 2. Error: a buffer is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x = rank;
    MPI_Allreduce(&x, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here */
}
