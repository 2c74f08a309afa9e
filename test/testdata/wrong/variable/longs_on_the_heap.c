/* The array has been widened, and its datatype has not.
 * Ranks: 1. Warning: a datatype is not that of what the buffer's pointer points to. */
#include "../wrong.h"

static void run(int rank) {
    long *ids = calloc(8, sizeof *ids);
    MPI_Bcast(ids, 8, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    free(ids);
}
