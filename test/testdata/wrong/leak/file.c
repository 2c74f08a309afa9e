/* The file is not closed.
 * Ranks: 2. Warning: an object is never freed. */
#include "../wrong.h"

static void run(int rank) {
    MPI_File f;
    MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &f); /* here */
}
