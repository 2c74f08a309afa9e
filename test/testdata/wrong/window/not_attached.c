/* The dynamic window has no memory.
 * Ranks: 2. Error: a displacement or an access lies outside its bounds. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Win win;
    MPI_Aint at;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Get_address(&rank, &at);
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, rank, at, 1, MPI_INT, win); /* here */
}
