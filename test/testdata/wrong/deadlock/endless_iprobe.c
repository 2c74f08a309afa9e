/* Both ranks probe, with a nap between, and neither sends.
 * Ranks: 2. Deadlock: every rank waits. */
#include "../wrong.h"

static void run(int rank) {
    for (int found = 0; !found; usleep(2000))
        MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* here */
}
