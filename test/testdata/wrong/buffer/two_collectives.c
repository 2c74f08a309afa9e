/* Two reductions have one result.
 * Ranks: 2. Error: two operations use the same memory at once. */
#include "../wrong.h"

static void run(int rank) {
    int sum;
    MPI_Request r[2];
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &r[0]); /* here */
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &r[1]); /* here */
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}
