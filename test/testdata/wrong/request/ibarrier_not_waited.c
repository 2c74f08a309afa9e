/* The wait is missing.
 * Ranks: 2. Error: a request is never completed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Ibarrier(MPI_COMM_WORLD, &r); /* here */
}
