/* That needs MPI_Sendrecv_replace.
 * Ranks: 2. Error: the two buffers of a call overlap. */
#include "../wrong.h"

static void run(int rank) {
    int x = rank;
    MPI_Sendrecv(&x, 1, MPI_INT, 1 - rank, 0, &x, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE); /* here */
}
