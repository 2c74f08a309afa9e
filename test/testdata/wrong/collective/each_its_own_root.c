/* Each rank names itself.
 * Ranks: 4. Error: the ranks of a collective name different roots. */
#include "../wrong.h"

static void run(int rank) {
    int x = rank;
    MPI_Bcast(&x, 1, MPI_INT, rank, MPI_COMM_WORLD); /* here */
}
