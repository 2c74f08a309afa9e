/* The last rank's neighbour is not wrapped round.
 * Ranks: 3. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int out = rank, in;
    MPI_Sendrecv(&out, 1, MPI_INT, rank + 1, 0, &in, 1, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE); /* here, on rank 2 */
}
