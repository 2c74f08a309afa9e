/* A rank that computes between its polls will go on.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int x = 0, found;
    for (int step = 0; rank == 0 && step < 2000; step++) {
        for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 1000;)
            continue;
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(&x, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
