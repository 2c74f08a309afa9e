/* The type is not freed.
 * Ranks: 1. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t;
    MPI_Type_contiguous(2, MPI_INT, &t); /* here, on rank 0 */
}
