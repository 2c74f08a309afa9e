/* A bitwise op is not defined on reals.
 * Ranks: 2. Error: an op is invalid. */
#include "../wrong.h"

static void run(int rank) {
    double x = 1, all;
    MPI_Allreduce(&x, &all, 1, MPI_DOUBLE, MPI_BAND, MPI_COMM_WORLD); /* here */
}
