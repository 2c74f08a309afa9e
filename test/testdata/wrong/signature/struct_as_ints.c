/* A struct's second member is no int.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    void *x = calloc(3, 8);
    MPI_Datatype t = pair_of(MPI_INT, MPI_FLOAT);
    if (rank == 0)
        MPI_Send(x, 3, t, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 6, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
    MPI_Type_free(&t);
}
