/* A rank takes its part as another type.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int all[2] = {0}, i, counts[] = {1, 1}, places[] = {0, 1};
    float f;
    if (rank == 0)
        MPI_Scatterv(all, counts, places, MPI_INT, &i, 1, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Scatterv(NULL, NULL, NULL, MPI_INT, &f, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); /* here, on rank 1 */
}
