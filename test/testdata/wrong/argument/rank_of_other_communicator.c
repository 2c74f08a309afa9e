/* A rank of the world is used in half of it.
 * Ranks: 4. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm half;
    int x = 0;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &half);
    if (rank == 2)
        MPI_Send(&x, 1, MPI_INT, 3, 0, half); /* here, on rank 2 */
    MPI_Comm_free(&half);
}
