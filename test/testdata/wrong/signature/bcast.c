/* One rank takes a broadcast as another type.
 * Ranks: 3. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = 0;
    float f;
    if (rank < 2)
        MPI_Bcast(&i, 1, MPI_INT, 0, MPI_COMM_WORLD); /* here */
    else
        MPI_Bcast(&f, 1, MPI_FLOAT, 0, MPI_COMM_WORLD); /* here, on rank 2 */
}
