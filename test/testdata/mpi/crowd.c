/* Ranks: 20. More ranks send to one than it has long rings, and which of them are busy changes. */
#include "check.h"

enum { LONGEST = 1000, ROUNDS = 600 };

static int length(int round) { return round % 3 ? 1 : LONGEST; }

static void phase(int first, int last) {
    static double data[LONGEST];
    for (int round = 0; round < ROUNDS; round++)
        for (int from = first; from <= last; from++) {
            const int last_item = length(round) - 1;
            if (rank == from) {
                data[0] = data[last_item] = 1000.0 * round + from;
                MPI_Send(data, last_item + 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            } else if (rank == 0) {
                MPI_Recv(data, LONGEST, MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                CHECK(data[0] == 1000.0 * round + from && data[last_item] == data[0]);
            }
        }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    phase(1, ranks - 1);
    for (int first = 1; first + 2 < ranks; first += 2)
        phase(first, first + 2);
    return end();
}
