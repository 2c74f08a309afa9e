/* The grid has more places than there are ranks.
 * Ranks: 2. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm grid;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &grid); /* here */
}
