/* The counts for receiving are those for sending.
 * Ranks: 2. Error: the counts of a collective differ. */
#include "../wrong.h"

static void run(int rank) {
    int out[4] = {0}, in[4], counts[] = {1, 2}, places[] = {0, 2};
    MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, MPI_COMM_WORLD); /* here */
}
