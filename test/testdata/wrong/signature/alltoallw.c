/* One pair of an exchange has other types.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    void *out = calloc(2, 4), *in = calloc(2, 4);
    int counts[] = {1, 1}, places[] = {0, 4};
    MPI_Datatype sent[] = {MPI_INT, MPI_INT}, taken[] = {rank == 1 ? MPI_FLOAT : MPI_INT, MPI_INT};
    MPI_Alltoallw(out, counts, places, sent, in, counts, places, taken, MPI_COMM_WORLD); /* here */
}
