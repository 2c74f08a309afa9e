// Each of two ranks waits for the other, in a member of a template.
#include <mpi.h>

namespace mesh {
template <class T> struct Halo {
    T cell{};
    __attribute__((noinline)) T exchange(int peer) {
        MPI_Recv(&cell, sizeof cell, MPI_BYTE, peer, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // receive
        return cell;
    }
};
} // namespace mesh

int main() {
    int rank = 0;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return mesh::Halo<int>().exchange(1 - rank);
}
