/* A message may end within an item, and an empty one fits any type.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    void *x = calloc(2, 8);
    MPI_Datatype t = pair_of(MPI_INT, MPI_FLOAT);
    for (int n = 0; n < 2; n++)
        if (rank == 0)
            MPI_Send(x, n, n ? MPI_INT : MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(x, 2, t, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&t);
}
