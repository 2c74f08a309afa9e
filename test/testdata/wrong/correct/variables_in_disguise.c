/* Bytes, unions, complex numbers and the members of a struct may go as other types.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    _Alignas(double) char storage[16] = {0};
    union {
        int i;
        double d;
    } either = {0};
    double _Complex z = 0;
    struct {
        double x, y, z;
    } point = {0};
    MPI_Bcast(storage, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&either, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&z, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&point.x, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(&point, sizeof point, MPI_BYTE, 0, MPI_COMM_WORLD);
}
