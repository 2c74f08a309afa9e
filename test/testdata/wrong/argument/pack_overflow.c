/* The packed buffer is too short.
 * Ranks: 1. Error: the data is longer than the buffer that takes it. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0}, position = 0;
    char packed[16];
    MPI_Pack(x, 8, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD); /* here, on rank 0 */
}
