/* One thread sends while another receives.
 * Ranks: 1. Error: two threads call MPI at once, beyond the level that was granted. */
#define OWN_MAIN
#include "../wrong.h"

static void *work(void *which) {
    int x = 0;
    if (which)
        MPI_Ssend(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    else
        MPI_Recv(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* here, on rank 0 */
    return NULL;
}

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    in_threads(2, work);
    return MPI_Finalize();
}
