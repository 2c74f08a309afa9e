/* The one buffer of an exchange cannot be read.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Sendrecv_replace(pages(1, PROT_NONE), 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE); /* here */
}
