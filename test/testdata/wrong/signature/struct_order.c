/* Two structs have the same members in another order.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    void *x = calloc(1, 8);
    MPI_Datatype t = rank == 0 ? pair_of(MPI_INT, MPI_FLOAT) : pair_of(MPI_FLOAT, MPI_INT);
    if (rank == 0)
        MPI_Send(x, 1, t, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(x, 1, t, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 1 */
    MPI_Type_free(&t);
}
