/* What the tests of the C interface share. Each names the sizes of job to run on in a comment, as "Ranks: 1 3.". */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks;

static inline void check_at(int right, const char *what, const char *file, int line) {
    if (!right) {
        printf("%s:%d: rank %d: not so: %s\n", file, line, rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

static inline int class_of(int code) {
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

#define CHECK(condition) check_at(!!(condition), #condition, __FILE__, __LINE__)

/* FAILS needs the call's error handler to return. */
#define FAILS(class, call) check_at(class_of(call) == (class), #call " gives " #class, __FILE__, __LINE__)

static inline void begin(int level) {
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

static inline int end(void) {
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
