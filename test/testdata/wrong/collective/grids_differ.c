/* The ranks describe different grids.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm grid;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){1 + rank, 2 - rank}, (int[]){0, 0}, 0, &grid); /* here */
}
