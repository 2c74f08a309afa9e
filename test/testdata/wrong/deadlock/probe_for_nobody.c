/* Nothing is sent.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    if (rank == 0)
        MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 0 */
}
