/* The other rank is late, so both threads wait.
 * Ranks: 2. Error: two threads are in collectives of one communicator at once. */
#define OWN_MAIN
#include "../wrong.h"

static void *work(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD); /* here */
    return unused;
}

int main(void) {
    int level, rank;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        pause();
    in_threads(2, work);
    return MPI_Finalize();
}
