/* Updates of each size of number, at any alignment and length, alone and with all ranks at once. Ranks: 1 3. */
#include "check.h"

#include <stddef.h>
#include <stdint.h>

enum { MOST = 300, ROUNDS = 3000 };

static MPI_Win win;

/* ALONE defines a check of each op, in a stretch of the next rank's part that no other rank uses. */
#define ALONE(name, T, TYPE)                                                                                   \
    static void name(int to, MPI_Aint at, int n) {                                                             \
        T a[MOST + 1], b[MOST], old[MOST + 1], now[MOST + 1], one = 1, two = 2;                                \
        for (int i = 0; i <= n; i++)                                                                           \
            a[i] = (T)(100 - 7 * i), b[i % MOST] = (T)(3 * (i % MOST) + 90), old[i] = 5;                       \
        MPI_Accumulate(a, n + 1, TYPE, to, at, n + 1, TYPE, MPI_REPLACE, win);                                 \
        MPI_Accumulate(b, n, TYPE, to, at, n, TYPE, MPI_SUM, win);                                             \
        MPI_Get_accumulate(b, n, TYPE, old, n, TYPE, to, at, n, TYPE, MPI_SUM, win);                           \
        MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, now, n + 1, TYPE, to, at, n + 1, TYPE, MPI_NO_OP, win); \
        MPI_Win_flush_local(to, win);                                                                          \
        for (int i = 0; i < n; i++)                                                                            \
            CHECK(old[i] == (T)(a[i] + b[i]) && now[i] == (T)(old[i] + b[i]));                                 \
        CHECK(old[n] == 5 && now[n] == a[n]);                                                                  \
        MPI_Fetch_and_op(&one, &old[0], TYPE, to, at, MPI_REPLACE, win);                                       \
        MPI_Fetch_and_op(&two, &old[1], TYPE, to, at, MPI_MAX, win);                                           \
        MPI_Fetch_and_op(&one, &old[2], TYPE, to, at, MPI_SUM, win);                                           \
        MPI_Fetch_and_op(&one, &old[3], TYPE, to, at, MPI_MIN, win);                                           \
        MPI_Win_flush_local_all(win);                                                                          \
        CHECK(old[0] == now[0] && old[1] == 1 && old[2] == 2 && old[3] == 3);                                  \
        if ((TYPE) == MPI_FLOAT || (TYPE) == MPI_DOUBLE)                                                       \
            return;                                                                                            \
        MPI_Compare_and_swap(a, &two, &old[0], TYPE, to, at, win);                                             \
        MPI_Compare_and_swap(&two, &one, &old[1], TYPE, to, at, win);                                          \
        MPI_Fetch_and_op(NULL, &old[2], TYPE, to, at, MPI_NO_OP, win);                                         \
        MPI_Win_flush_all(win);                                                                                \
        CHECK(old[0] == 1 && old[1] == 1 && old[2] == 2);                                                      \
    }

ALONE(bytes, int8_t, MPI_INT8_T)
ALONE(shorts, uint16_t, MPI_UINT16_T)
ALONE(ints, int32_t, MPI_INT32_T)
ALONE(longs, uint64_t, MPI_UINT64_T)
ALONE(floats, float, MPI_FLOAT)
ALONE(doubles, double, MPI_DOUBLE)

struct counters {
    int64_t whole[20];
    double real;
    uint16_t small;
};

/* Whether an update takes the latch or an atomic instruction, none may be lost. */
static void together(struct counters *own) {
    int64_t ones[20], seen, expected;
    const double half = 0.5;
    const uint16_t one = 1;
    uint16_t small;
    for (int i = 0; i < 20; i++)
        ones[i] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 100 == 0)
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Accumulate(ones, 20, MPI_INT64_T, 0, 0, 20, MPI_INT64_T, MPI_SUM, win);
        MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, offsetof(struct counters, real), 1, MPI_DOUBLE, MPI_SUM, win);
        MPI_Fetch_and_op(&one, &small, MPI_UINT16_T, 0, offsetof(struct counters, small), MPI_SUM, win);
        if (round % 100 >= 50)
            MPI_Fetch_and_op(ones, &seen, MPI_INT64_T, 0, 0, MPI_SUM, win);
        if (round % 100 == 99) {
            MPI_Win_flush(0, win);
            do {
                const int64_t more = (expected = seen) + 1;
                MPI_Compare_and_swap(&more, &expected, &seen, MPI_INT64_T, 0, 8, win);
                MPI_Win_flush(0, win);
            } while (seen != expected);
            MPI_Win_unlock(0, win);
        }
    }
    MPI_Win_fence(0, win);
    const int each = ranks * ROUNDS;
    CHECK(rank > 0 || (own->whole[0] == each + each / 2 && own->whole[1] == each + each / 100 &&
                       own->whole[19] == each && own->real == half * each && own->small == each));
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    const int size = 8 * (MOST + 2), lengths[] = {0, 1, 2, 15, 16, 17, 67, MOST};
    void *own;
    MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    void (*const types[])(int, MPI_Aint, int) = {bytes, shorts, ints, longs, floats, doubles};
    for (int i = 0; i < 6 * 8 * 2; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, (rank + 1) % ranks, 0, win);
        types[i % 6]((rank + 1) % ranks, i < 6 * 8 ? 0 : 3, lengths[i / 6 % 8]);
        MPI_Win_unlock((rank + 1) % ranks, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    memset(own, 0, size);
    MPI_Barrier(MPI_COMM_WORLD);
    together(own);
    MPI_Win_free(&win);
    return end();
}
