/* The length of a loop depends on the rank.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    for (int i = 0; i < 100 + rank; i++)
        MPI_Barrier(MPI_COMM_WORLD); /* here, on rank 1 */
}
