/* The world is predefined.
 * Ranks: 1. Error: a communicator is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_free(&world); /* here, on rank 0 */
}
