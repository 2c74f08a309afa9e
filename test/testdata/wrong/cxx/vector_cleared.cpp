// A vector is filled again while it is being sent.
// Ranks: 1. Error: a buffer is changed while an operation owns it.
#include <mpi.h>
#include <vector>

int main() {
    std::vector<int> out(100, 1), in(100);
    MPI_Request request;
    MPI_Init(nullptr, nullptr);
    MPI_Isend(out.data(), 100, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); // here, on rank 0
    out.assign(100, 2);
    MPI_Recv(in.data(), 100, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // here, on rank 0
    MPI_Finalize();
}
