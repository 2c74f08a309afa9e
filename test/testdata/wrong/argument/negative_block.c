/* A vector's blocks have a negative length.
 * Ranks: 1. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t;
    MPI_Type_vector(3, -1, 4, MPI_INT, &t); /* here, on rank 0 */
}
