/* A rank takes its neighbours' values as another type.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm ring;
    int i[2];
    float f[2];
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){1}, 0, &ring);
    if (rank == 0)
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, i, 1, MPI_INT, ring); /* here, on rank 0 */
    else
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, f, 1, MPI_FLOAT, ring); /* here, on rank 1 */
    MPI_Comm_free(&ring);
}
