/* The target's datatype changes the order of the items.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    int *part, x[2] = {1, 2};
    MPI_Win win = window(&part);
    MPI_Datatype reversed;
    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &reversed);
    MPI_Type_commit(&reversed);
    MPI_Win_fence(0, win);
    MPI_Put(x, 2, MPI_INT, 1 - rank, 0, 1, reversed, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    MPI_Type_free(&reversed);
}
