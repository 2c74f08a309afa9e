/* Both ends agree on a datatype that is not the variable's.
 * Ranks: 2. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    float x = 1;
    MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* here */
}
