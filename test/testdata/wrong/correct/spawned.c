/* A spawned job joins its parent inside MPI_Init.
 * Ranks: 1. Correct. */
#include "../wrong.h"

static void run(int rank) {
    MPI_Comm parent, other, all;
    int one = 1, ranks;
    MPI_Comm_get_parent(&parent);
    if ((other = parent) == MPI_COMM_NULL)
        MPI_Comm_spawn("./wrong", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, parent != MPI_COMM_NULL, &all);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    if (ranks != 3)
        abort();
}
