/* The root has room for one rank's part only.
 * Ranks: 2. Error: a buffer cannot be accessed. */
#include "../wrong.h"

static void run(int rank) {
    char *in = pages(2, PROT_READ | PROT_WRITE), *out = pages(1, PROT_READ);
    mprotect(in + PAGE, PAGE, PROT_NONE);
    MPI_Gather(out, PAGE, MPI_CHAR, in, PAGE, MPI_CHAR, 0, MPI_COMM_WORLD); /* here, on rank 0 */
}
