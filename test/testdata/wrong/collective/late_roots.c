/* The roots differ only after many rounds.
 * Ranks: 2. Error: the ranks of a collective name different roots. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0;
    for (int i = 0; i < 200; i++)
        MPI_Bcast(&x, 1, MPI_INT, i == 150 ? rank : 0, MPI_COMM_WORLD); /* here */
}
