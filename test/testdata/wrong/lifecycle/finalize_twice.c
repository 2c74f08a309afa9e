/* The caller finalizes too.
 * Ranks: 2. Error: a call comes after the rank has finalized. */
#include "../wrong.h"

static void run(int rank) { MPI_Finalize(); /* here */ }
