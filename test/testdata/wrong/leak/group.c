/* The group is not freed.
 * Ranks: 1. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Group g;
    MPI_Comm_group(MPI_COMM_WORLD, &g); /* here, on rank 0 */
}
