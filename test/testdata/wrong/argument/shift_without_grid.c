/* The world has no topology.
 * Ranks: 2. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int from, to;
    MPI_Cart_shift(MPI_COMM_WORLD, 0, 1, &from, &to); /* here */
}
