/* There is no place for the result of a test.
 * Ranks: 1. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r = MPI_REQUEST_NULL;
    MPI_Test(&r, NULL, MPI_STATUS_IGNORE); /* here, on rank 0 */
}
