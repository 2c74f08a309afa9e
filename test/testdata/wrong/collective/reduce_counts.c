/* The count depends on the rank.
 * Ranks: 3. Error: the counts of a collective differ. */
#include "../wrong.h"

static void run(int rank) {
    int x[4] = {0}, sum[4];
    MPI_Reduce(x, sum, 1 + rank, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); /* here */
}
