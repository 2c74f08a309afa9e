/* Windows and files beyond the loops of twin.c. It prints the microseconds of one round of the loop that it is named.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, rounds;
static int done; /* rounds in all, at the end of the loop that is running */
static MPI_Win win;
static uint8_t *own, *mine, *got;

/* Each loop runs some rounds, and returns whether the data is right. */
typedef int loop(int n);

static int put(int n) {
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank == 0 && i < n; i++) {
        MPI_Put(mine, size, MPI_UINT8_T, 1, 0, size, MPI_UINT8_T, win);
        MPI_Win_flush(1, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    return rank == 0 || own[size - 1] == 1;
}

static int get_accumulate(int n) {
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank == 0 && i < n; i++) {
        MPI_Get_accumulate(mine, size, MPI_UINT8_T, got, size, MPI_UINT8_T, 1, 0, size, MPI_UINT8_T, MPI_SUM, win);
        MPI_Win_flush(1, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    return rank == 1 || got[size - 1] == (uint8_t)(done - 1);
}

static int swap(int n) {
    int64_t seen = -1;
    MPI_Win_lock_all(0, win);
    for (int64_t expected = done - n; rank == 0 && expected < done; expected++) {
        const int64_t next = expected + 1;
        MPI_Compare_and_swap(&next, &expected, &seen, MPI_INT64_T, 1, 0, win);
        MPI_Win_flush(1, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    return rank == 1 || seen == done - 1;
}

static int post(int n) {
    MPI_Group all, other;
    const int peer = 1 - rank;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &peer, &other);
    for (int i = 0; i < n; i++) {
        MPI_Win_post(other, 0, win);
        MPI_Win_start(other, 0, win);
        MPI_Put(mine, size, MPI_UINT8_T, peer, 0, size, MPI_UINT8_T, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&all);
    MPI_Group_free(&other);
    return own[size - 1] == 1;
}

static int create(int n) {
    for (int i = 0; i < n; i++) {
        MPI_Win another;
        MPI_Win_create(got, size, 1, MPI_INFO_NULL, WORLD, &another);
        MPI_Win_fence(0, another);
        MPI_Put(mine, size, MPI_UINT8_T, 1 - rank, 0, size, MPI_UINT8_T, another);
        MPI_Win_fence(0, another);
        MPI_Win_free(&another);
    }
    return got[size - 1] == 1;
}

static const char *path;

static int append(int n) {
    MPI_File f;
    MPI_Offset length = 0;
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &f);
    for (int i = 0; i < n; i++)
        MPI_File_write_shared(f, mine, size, MPI_UINT8_T, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_File_get_size(f, &length);
    MPI_File_close(&f);
    return length == 2L * n * size;
}

/* Each rank writes a place of its own, and reads it back. */
static int write_and_read(int n, bool together) {
    MPI_File f;
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &f);
    const MPI_Offset at = (MPI_Offset)rank << 20;
    int right = 1;
    for (int i = 0; i < n; i++) {
        mine[size - 1] = (uint8_t)i;
        (together ? MPI_File_write_at_all : MPI_File_write_at)(f, at, mine, size, MPI_UINT8_T, MPI_STATUS_IGNORE);
        (together ? MPI_File_read_at_all : MPI_File_read_at)(f, at, got, size, MPI_UINT8_T, MPI_STATUS_IGNORE);
        right &= got[size - 1] == (uint8_t)i;
    }
    MPI_File_close(&f);
    return right;
}

static int file_alone(int n) { return write_and_read(n, false); }
static int file_together(int n) { return write_and_read(n, true); }

static const struct {
    const char *name;
    loop *run;
} loops[] = {{"put", put},
             {"get-accumulate", get_accumulate},
             {"swap", swap},
             {"post", post},
             {"create", create},
             {"append", append},
             {"file-alone", file_alone},
             {"file-together", file_together}};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    loop *run = NULL;
    for (size_t i = 0; argc == 6 && i < sizeof loops / sizeof *loops; i++)
        if (strcmp(argv[1], loops[i].name) == 0)
            run = loops[i].run;
    if (!run) {
        fprintf(stderr, "usage: windows LOOP Win_allocate|Alloc_mem|malloc BYTES ROUNDS FILE\n");
        return MPI_Abort(WORLD, 2);
    }
    size = (int)strtol(argv[3], NULL, 10), rounds = (int)strtol(argv[4], NULL, 10), path = argv[5];
    MPI_Alloc_mem(size, MPI_INFO_NULL, &mine);
    MPI_Alloc_mem(size, MPI_INFO_NULL, &got);
    if (strcmp(argv[2], "Win_allocate") == 0) {
        MPI_Win_allocate(size < 16 ? 16 : size, 1, MPI_INFO_NULL, WORLD, &own, &win);
    } else {
        if (strcmp(argv[2], "Alloc_mem") == 0)
            MPI_Alloc_mem(size, MPI_INFO_NULL, &own);
        else
            own = malloc(size);
        MPI_Win_create(own, size, 1, MPI_INFO_NULL, WORLD, &win);
    }
    memset(mine, 1, size);
    memset(own, 0, size);
    const int warm_up = rounds / 10 + 1;
    MPI_Barrier(WORLD);
    done = warm_up;
    int right = run(warm_up);
    MPI_Barrier(WORLD);
    const double start = MPI_Wtime();
    done += rounds;
    right &= run(rounds);
    const double us = (MPI_Wtime() - start) * 1e6 / rounds;
    if (!right) {
        fprintf(stderr, "rank %d has wrong data\n", rank);
        MPI_Abort(WORLD, 1);
    }
    if (rank == 0)
        printf("%g\n", us);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
