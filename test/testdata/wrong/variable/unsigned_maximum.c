/* Negative numbers would win this maximum.
 * Ranks: 2. Warning: a datatype differs in sign from the buffer's variable. */
#include "../wrong.h"

static void run(int rank) { MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_UNSIGNED, MPI_MAX, MPI_COMM_WORLD); /* here */ }
