/* MPI_UNDEFINED is the only negative colour.
 * Ranks: 2. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &part); /* here */
}
