/* The ranks make a communicator in different ways.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm c;
    if (rank == 0)
        MPI_Comm_dup(MPI_COMM_WORLD, &c); /* here, on rank 0 */
    else
        MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &c); /* here, on rank 1 */
}
