/* The rank that is to be left out calls another function.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm c;
    if (rank == 0)
        MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &c); /* here, on rank 0 */
    else
        MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_EMPTY, &c); /* here, on rank 1 */
}
