/* The rank that is left out of a split uses its result.
 * Ranks: 2. Error: a communicator is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &part);
    MPI_Barrier(part); /* here, on rank 1 */
    MPI_Comm_free(&part);
}
