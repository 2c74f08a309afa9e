/* The ranks take two communicators in different orders.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm both[2] = {MPI_COMM_WORLD};
    MPI_Comm_dup(MPI_COMM_WORLD, &both[1]);
    MPI_Barrier(both[rank]); /* here */
    MPI_Barrier(both[1 - rank]);
}
