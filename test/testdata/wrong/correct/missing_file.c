/* A file that is not there is no misuse.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    MPI_File f;
    MPI_File_open(MPI_COMM_WORLD, "/nonexistent/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &f);
}
