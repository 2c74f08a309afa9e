/* Mistakes that only a careful library notices. Ranks: 1. */
#include "check.h"

static void half_a_number(void) {
    char three[3] = "ab";
    int numbers[3];
    MPI_Datatype apart;
    MPI_Type_vector(2, 1, 2, MPI_INT, &apart);
    MPI_Type_commit(&apart);
    FAILS(MPI_ERR_TYPE,
          MPI_Sendrecv(three, 3, MPI_CHAR, 0, 0, numbers, 1, apart, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_SUCCESS, MPI_Sendrecv(&rank, sizeof rank, MPI_PACKED, 0, 0, numbers, 1, apart, 0, 0, MPI_COMM_WORLD,
                                    MPI_STATUS_IGNORE));
    MPI_Type_free(&apart);
}

static void one_buffer_with_gaps(void) {
    int numbers[4] = {1, 2, 3, 4}, one = 1, zero = 0;
    MPI_Datatype apart;
    MPI_Type_vector(2, 1, 2, MPI_INT, &apart);
    MPI_Type_commit(&apart);
    int code = MPI_Alltoallw(numbers, &one, &zero, &apart, numbers, &one, &zero, &apart, MPI_COMM_WORLD);
#ifdef OPEN_MPI
    CHECK(code == MPI_SUCCESS);
#else
    CHECK(class_of(code) == MPI_ERR_BUFFER);
#endif
    FAILS(MPI_SUCCESS, MPI_Alltoall(numbers, 1, apart, numbers + 1, 1, apart, MPI_COMM_WORLD));
    CHECK(numbers[1] == 1 && numbers[3] == 3);
    MPI_Type_free(&apart);
}

int main(void) {
    MPI_Comm early;
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &early);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
#ifdef MPICH /* elsewhere this is fatal */
    FAILS(MPI_ERR_ARG, MPI_Comm_dup(early, NULL));
#endif
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(MPI_Send(&rank, 1, MPI_INT, 77, 0, MPI_COMM_WORLD), text, &length);
    CHECK(strstr(text, "MPI_ERR_RANK") && strstr(text, "no rank 77"));
    half_a_number();
    one_buffer_with_gaps();
    return end();
}
