/* The finding outlives the rank, which crashes next.
 * Ranks: 2. Error: a tag is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank == 1) {
        MPI_Send(&rank, 1, MPI_INT, 0, -9, MPI_COMM_WORLD); /* here, on rank 1 */
        raise(SIGKILL);
    }
}
