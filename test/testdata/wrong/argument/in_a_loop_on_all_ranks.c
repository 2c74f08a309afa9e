/* Eight thousand mistakes are one finding.
 * Ranks: 8. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 1000; i++)
        MPI_Send(&rank, 1, MPI_INT, 8 + i, 0, MPI_COMM_WORLD); /* here */
}
