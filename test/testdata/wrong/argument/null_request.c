/* There is no place for the request.
 * Ranks: 1. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) { MPI_Isend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, NULL); /* here, on rank 0 */ }
