/* The blocks of a receive's type overlap.
 * Ranks: 2. Error: a buffer that is written to has entries that overlap. */
#include "../wrong.h"

static void run(int rank) {
    int x[8] = {0};
    MPI_Datatype t;
    MPI_Type_vector(2, 3, 2, MPI_INT, &t);
    MPI_Type_commit(&t);
    if (rank == 0)
        MPI_Send(x, 6, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(x, 1, t, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
    MPI_Type_free(&t);
}
