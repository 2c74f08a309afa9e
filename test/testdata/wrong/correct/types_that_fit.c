/* A datatype may skip members, gather several variables, and lie behind pointers of several types.
 * Ranks: 2. Correct. */
#include "../wrong.h"

static void run(int rank) {
    struct body {
        int id;
        char kind;
        double mass[2];
    } bodies[3] = {0}, *heap = calloc(3, sizeof *heap);
    short *leftover = (short *)heap;
    int count = 0;
    double sum = 0;
    MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE}, body, both;
    MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, offsetof(struct body, mass)}, types, &body);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){(MPI_Aint)&count, (MPI_Aint)&sum}, types, &both);
    MPI_Type_commit(&body);
    MPI_Type_commit(&both);
    MPI_Bcast(bodies, 3, body, 0, MPI_COMM_WORLD);
    MPI_Bcast(heap, 3, body, 0, MPI_COMM_WORLD);
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    MPI_Type_free(&body);
    MPI_Type_free(&both);
    free(leftover);
}
