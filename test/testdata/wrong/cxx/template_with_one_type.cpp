// A template sends all as ints.
// Ranks: 2. Error: the type signatures of the two ends differ.
#include <mpi.h>

template <class T> void send(T *value) {
    MPI_Send(value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); // here, on rank 0
}

int main() {
    int rank;
    float *x = new float(1);
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        send(x);
    else
        MPI_Recv(x, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // here, on rank 1
    MPI_Finalize();
}
