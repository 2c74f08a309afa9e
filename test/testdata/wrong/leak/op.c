/* The op is not freed.
 * Ranks: 1. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Op op;
    MPI_Op_create(keep, 1, &op); /* here, on rank 0 */
}
