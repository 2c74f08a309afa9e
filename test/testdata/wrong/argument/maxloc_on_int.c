/* MPI_MAXLOC needs a pair.
 * Ranks: 2. Error: an op is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {rank, rank}, all[2];
    MPI_Allreduce(x, all, 2, MPI_INT, MPI_MAXLOC, MPI_COMM_WORLD); /* here */
}
