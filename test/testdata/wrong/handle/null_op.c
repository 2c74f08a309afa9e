/* The op is null.
 * Ranks: 2. Error: an op is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int all;
    MPI_Allreduce(&rank, &all, 1, MPI_INT, MPI_OP_NULL, MPI_COMM_WORLD); /* here */
}
