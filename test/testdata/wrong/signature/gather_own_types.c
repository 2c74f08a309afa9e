/* The root takes floats from all who give ints.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    float all[2];
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
