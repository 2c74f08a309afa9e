/* A copy of the handle outlives the communicator, and another is made meanwhile.
 * Ranks: 2. Error: a communicator is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm first, second;
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm copy = first;
    MPI_Comm_free(&first); /* here */
    MPI_Comm_dup(MPI_COMM_WORLD, &second);
    MPI_Barrier(copy); /* here */
}
