/* The displacements have not been filled in.
 * Ranks: 2. Error: a buffer that is written to has entries that overlap. */
#include "../wrong.h"

static void run(int rank) {
    int all[2];
    MPI_Gatherv(&rank, 1, MPI_INT, all, (int[]){1, 1}, (int[]){0, 0}, MPI_INT, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
