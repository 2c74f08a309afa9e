/* A probe names a rank that is not there.
 * Ranks: 2. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    int found;
    MPI_Iprobe(2, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* here */
}
