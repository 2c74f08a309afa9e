/* The box ends beyond the array.
 * Ranks: 1. Error: an argument is invalid. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Datatype t;
    MPI_Type_create_subarray(1, (int[]){8}, (int[]){4}, (int[]){6}, MPI_ORDER_C, MPI_INT, &t); /* here, on rank 0 */
}
