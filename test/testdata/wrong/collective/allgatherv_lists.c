/* The ranks divide the same total differently.
 * Ranks: 2. Error: the ranks of a collective do not agree. */
#include "../wrong.h"

static void run(int rank) {
    int x[2] = {0}, all[3];
    MPI_Allgatherv(x, 2, MPI_INT, all, (int[]){2 - rank, 1 + rank}, (int[]){0, 2 - rank}, MPI_INT,
                   MPI_COMM_WORLD); /* here */
}
