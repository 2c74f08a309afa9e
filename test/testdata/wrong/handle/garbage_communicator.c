/* The handle has never been set.
 * Ranks: 1. Error: a communicator is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm comm;
    memset(&comm, 0x5a, sizeof comm);
    MPI_Barrier(comm); /* here, on rank 0 */
}
