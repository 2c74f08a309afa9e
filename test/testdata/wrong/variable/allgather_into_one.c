/* The result has room for one rank's part.
 * Ranks: 2. Error: a buffer reaches beyond its variable. */
#include "../wrong.h"

static int all[1], spare[8];

static void run(int rank) { MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD); /* here */ }
