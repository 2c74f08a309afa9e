/* A column of ints arrives in one of floats.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    void *x = calloc(16, 4);
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 4, rank == 0 ? MPI_INT : MPI_FLOAT, &column);
    MPI_Type_commit(&column);
    if (rank == 0)
        MPI_Send(x, 1, column, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 1, column, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
    MPI_Type_free(&column);
}
