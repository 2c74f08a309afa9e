/* A type is built on the null one.
 * Ranks: 1. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t;
    MPI_Type_contiguous(2, MPI_DATATYPE_NULL, &t); /* here, on rank 0 */
}
