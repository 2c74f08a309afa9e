/* The displacements add up the sizes of the members.
 * Ranks: 1. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    struct {
        int id;
        double mass;
    } body = {0};
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(&body, 1, type, 0, MPI_COMM_WORLD); /* here, on rank 0 */
    MPI_Type_free(&type);
}
