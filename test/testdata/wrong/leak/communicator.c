/* A duplicate is made in each round.
 * Ranks: 2. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    for (int i = 0; i < 10; i++) {
        MPI_Comm twin;
        MPI_Comm_dup(MPI_COMM_WORLD, &twin); /* here */
    }
}
