/* MPI_INT is predefined.
 * Ranks: 1. Error: a datatype is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t = MPI_INT;
    MPI_Type_free(&t); /* here, on rank 0 */
}
