/* The half of callbacks.F90 that is in C. */
#include <mpi.h>
#include <stdint.h>

/* c_reads returns what an attribute points to. */
int64_t c_reads(MPI_Fint comm, int key) {
    MPI_Aint *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(comm), key, &value, &found);
    return found ? *value : -1;
}

/* c_sets makes an attribute of a pointer to 42, and returns that. */
int64_t c_sets(MPI_Fint comm, int key) {
    static MPI_Aint answer = 42;
    MPI_Comm_set_attr(MPI_Comm_f2c(comm), key, &answer);
    return (int64_t)&answer;
}
