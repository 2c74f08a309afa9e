/* An abort with the code 0 does not make the job a success.
 * Ranks: 2. Error: a rank is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 1) {
        MPI_Send(&rank, 1, MPI_INT, 7, 0, MPI_COMM_WORLD); /* here, on rank 1 */
        MPI_Abort(MPI_COMM_WORLD, 0);
    }
}
