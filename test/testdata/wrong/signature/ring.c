/* Every pair of a ring makes the one mistake.
 * Ranks: 6. Error: the type signatures of the two ends differ. */
#include "../wrong.h"

static void run(int rank) {
    int i = rank;
    float f;
    MPI_Sendrecv(&i, 1, MPI_INT, (rank + 1) % 6, 0, &f, 1, MPI_FLOAT, (rank + 5) % 6, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE); /* here */
}
