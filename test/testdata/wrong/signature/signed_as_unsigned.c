/* The signs differ.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = -1;
    unsigned u;
    if (rank == 0)
        MPI_Ssend(&i, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(&u, 1, MPI_UNSIGNED, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE); /* here, on rank 1 */
}
