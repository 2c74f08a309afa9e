/* The pointer is sent in the place of what it points to.
 * Ranks: 2. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    double *x = calloc(1, sizeof *x);
    MPI_Bcast(&x, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* here */
}
