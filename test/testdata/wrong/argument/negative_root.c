/* The root has not been found, and is still -7.
 * Ranks: 2. Error: a root is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int sum;
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, -7, MPI_COMM_WORLD); /* here */
}
