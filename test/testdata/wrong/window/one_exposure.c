/* Two origins write to one cell between a post and its wait.
 * Ranks: 3. Error: accesses to a window conflict. */
#include "../wrong.h"

static void run(int rank) {
    int *part;
    MPI_Group all;
    MPI_Win win = window(&part);
    MPI_Win_get_group(win, &all);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* here */
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Group_free(&all);
    MPI_Win_free(&win);
}
