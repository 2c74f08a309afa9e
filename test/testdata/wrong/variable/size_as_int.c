/* A member of eight bytes goes as an int.
 * Ranks: 2. Error: a datatype is not that of the buffer's variable. */
#include "../wrong.h"

static void run(int rank) {
    struct {
        int step;
        size_t cells;
    } mesh = {0};
    MPI_Bcast(&mesh.cells, 1, MPI_INT, 0, MPI_COMM_WORLD); /* here */
}
