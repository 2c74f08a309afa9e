/* The message stays in the attached buffer.
 * Ranks: 2. Error: a message is never received. */
#include "../wrong.h"

static void run(int rank) {
    static char room[1024];
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0)
        MPI_Bsend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
