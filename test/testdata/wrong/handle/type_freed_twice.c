/* Two copies of a handle are freed.
 * Ranks: 1. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t;
    MPI_Type_contiguous(2, MPI_INT, &t);
    MPI_Datatype copy = t;
    MPI_Type_free(&t);    /* here, on rank 0 */
    MPI_Type_free(&copy); /* here, on rank 0 */
}
