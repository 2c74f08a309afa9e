/* A copy of the handle outlives the group.
 * Ranks: 1. Error: a group is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Group g;
    MPI_Comm c;
    MPI_Comm_group(MPI_COMM_WORLD, &g);
    MPI_Group copy = g;
    MPI_Group_free(&g);                        /* here, on rank 0 */
    MPI_Comm_create(MPI_COMM_WORLD, copy, &c); /* here, on rank 0 */
}
