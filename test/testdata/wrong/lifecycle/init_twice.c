/* The caller has done that.
 * Ranks: 2. Error: MPI is initialized twice. */
#include "../wrong.h"

static void run(int rank) { MPI_Init(NULL, NULL); /* here */ }
