/* A broadcast reaches the other group as another type.
 * Ranks: 2. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm inter;
    int i = 0;
    float f;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &inter);
    if (rank == 0)
        MPI_Bcast(&i, 1, MPI_INT, MPI_ROOT, inter); /* here, on rank 0 */
    else
        MPI_Bcast(&f, 1, MPI_FLOAT, 0, inter); /* here, on rank 1 */
    MPI_Comm_free(&inter);
}
