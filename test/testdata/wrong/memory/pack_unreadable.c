/* What is to be packed cannot be read.
 * Ranks: 1. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    char packed[64];
    int position = 0;
    MPI_Pack(pages(1, PROT_NONE), 4, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD); /* here, on rank 0 */
}
