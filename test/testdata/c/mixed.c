/* One rank of a job whose others may be built for other MPIs, or be testdata/library/mixed. Keep the two alike. */
#include <mpi.h>
#include <stdio.h>

enum { LAPS = 20, LONG = 100000 };

int main(void) {
    static double block[LONG];
    int rank, size, token = 0, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int lap = 0; lap < LAPS; lap++) {
        if (rank > 0)
            MPI_Recv(&token, 1, MPI_INT, lap % 2 ? MPI_ANY_SOURCE : rank - 1, lap, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        token++;
        MPI_Send(&token, 1, MPI_INT, (rank + 1) % size, lap, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(&token, 1, MPI_INT, size - 1, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(&token, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < LONG; i++)
        block[i] = i + rank;
    MPI_Allreduce(MPI_IN_PLACE, block, LONG, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half);
    printf("%d: token %d, last %g, sum %d\n", rank, token, block[LONG - 1], sum);
    return MPI_Finalize();
}
