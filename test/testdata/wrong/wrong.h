/* What the erroneous programs share. The first comment of each gives its ranks, and what --check must say of it: an
 * Error, a Warning or a Deadlock with its first words, or Correct for one that only looks wrong. The report must name
 * the start of each statement that is marked "here", with the rank if only one makes that mistake. */
#pragma once
#define _GNU_SOURCE

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((int)sysconf(_SC_PAGESIZE))

static inline void *pages(int n, int protection) {
    return mmap(NULL, (size_t)n * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* window gives each rank a part of eight ints, which are 0. */
static inline MPI_Win window(int **part) {
    MPI_Win win;
    *part = calloc(8, sizeof(int));
    MPI_Win_create(*part, 8 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    return win;
}

static inline MPI_Group only(int rank) {
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

/* pair_of returns a struct of two types of four bytes. */
static inline MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
    MPI_Datatype pair;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second}, &pair);
    MPI_Type_commit(&pair);
    return pair;
}

/* column_of_4 is a column of a matrix of 4 by 4 ints. */
static inline MPI_Datatype column_of_4(void) {
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 4, MPI_INT, &column);
    MPI_Type_commit(&column);
    return column;
}

/* keep is an op that leaves its result as it is. */
static inline void keep(void *in, void *inout, int *count, MPI_Datatype *type) {}

/* in_threads calls work on one or two threads, each with its number, and waits for them. */
static inline void in_threads(int n, void *(*work)(void *)) {
    pthread_t threads[2];
    for (int i = 0; i < n; i++)
        pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i);
    for (int i = 0; i < n; i++)
        pthread_join(threads[i], NULL);
}

#ifndef OWN_MAIN
static void run(int rank);

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    run(rank);
    return MPI_Finalize();
}
#endif
