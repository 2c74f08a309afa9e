/* MPI_REPLACE is only for windows.
 * Ranks: 2. Error: an op is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int all;
    MPI_Allreduce(&rank, &all, 1, MPI_INT, MPI_REPLACE, MPI_COMM_WORLD); /* here */
}
