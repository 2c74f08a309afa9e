/* The last rank is one less than the size.
 * Ranks: 2. Error: a root is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    MPI_Bcast(&x, 1, MPI_INT, 2, MPI_COMM_WORLD); /* here */
}
