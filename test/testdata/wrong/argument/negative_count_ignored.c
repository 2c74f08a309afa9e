/* The program has errors returned, and does not look at them.
 * Ranks: 2. Error: a count is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Bcast(&x, -1, MPI_INT, 0, MPI_COMM_WORLD); /* here */
}
