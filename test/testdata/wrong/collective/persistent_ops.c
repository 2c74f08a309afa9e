/* The calls are persistent ones.
 * Ranks: 2. Error: the ranks of a reduction name different ops. */
#include "../wrong.h"

static void run(int rank) {
    int all;
    MPI_Request r;
    MPI_Allreduce_init(&rank, &all, 1, MPI_INT, rank ? MPI_MIN : MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL, &r); /* here */
    MPI_Start(&r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
}
