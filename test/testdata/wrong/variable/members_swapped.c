/* The datatype lists the members in the wrong order.
 * Ranks: 1. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    struct {
        int id;
        float mass;
    } body = {0};
    MPI_Datatype type = pair_of(MPI_FLOAT, MPI_INT);
    MPI_Bcast(&body, 1, type, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    MPI_Type_free(&type);
}
