/* That is allowed only for a send or a receive.
 * Ranks: 2. Error: the request of a collective is freed before it is completed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Request r;
    MPI_Ibarrier(MPI_COMM_WORLD, &r); /* here */
    MPI_Request_free(&r);             /* here */
}
