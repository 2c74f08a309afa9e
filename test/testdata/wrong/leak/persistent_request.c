/* A wait does not free a persistent request.
 * Ranks: 1. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &r); /* here, on rank 0 */
    MPI_Start(&r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
