/* Each access, in each kind of epoch, on each flavor of window. Ranks: 1 3. */
#include "check.h"

enum { LONG = 30000 };

static MPI_Win win;
static long *own;
static MPI_Aint first, step; /* the displacement of the next rank's first slot, and from one slot to another */
static int next, previous;

static void fenced(void) {
    MPI_Datatype every_other, every_third;
    MPI_Type_vector(LONG, 1, 2, MPI_LONG, &every_other);
    MPI_Type_vector(LONG, 1, 3, MPI_LONG, &every_third);
    MPI_Type_commit(&every_other);
    MPI_Type_commit(&every_third);
    static long out[3 * LONG], in[LONG];
    for (long i = 0; i < LONG; i++)
        out[3 * i] = rank + i;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(out, 1, every_third, next, first, 1, every_other, win);
    MPI_Win_fence(MPI_MODE_NOSTORE, win);
    MPI_Accumulate(out, 1, every_third, next, first, 1, every_other, MPI_SUM, win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, in, LONG, MPI_LONG, next, first, 1, every_other, MPI_NO_OP, win);
    MPI_Type_free(&every_other); /* which the accesses outlive */
    MPI_Type_free(&every_third);
    MPI_Put(out, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    for (long i = 0; i < LONG; i++)
        CHECK(in[i] == 2 * (rank + i) && own[2 * i] == 2 * (previous + i) && own[2 * i + 1] == 0);
}

static void posted(void) {
    MPI_Group all, origin, target;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &previous, &origin);
    MPI_Group_incl(all, 1, &next, &target);
    long value = 100 + rank, got = 0;
    own[1] = rank;
    MPI_Win_start(target, 0, win); /* before the post, which the standard allows to hang */
    MPI_Win_post(origin, 0, win);
    MPI_Put(&value, 1, MPI_LONG, next, first, 1, MPI_LONG, win);
    MPI_Get(&got, 1, MPI_LONG, next, first + step, 1, MPI_LONG, win);
    MPI_Win_complete(win);
    for (int over = 0; !over;)
        MPI_Win_test(win, &over);
    CHECK(got == next && own[0] == 100 + previous);

    MPI_Win_post(origin, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_start(target, MPI_MODE_NOCHECK, win);
    MPI_Accumulate(&value, 1, MPI_LONG, next, first, 1, MPI_LONG, MPI_BXOR, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    CHECK(own[0] == 0);
    MPI_Group_free(&all);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void locked(void) {
    long five = 5, seven = 7, got[5];
    MPI_Request r[2];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Rput(&five, 1, MPI_LONG, next, first, 1, MPI_LONG, win, &r[0]);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    MPI_Win_flush(next, win);
    MPI_Raccumulate(&seven, 1, MPI_LONG, next, first, 1, MPI_LONG, MPI_PROD, win, &r[0]);
    MPI_Rget_accumulate(&five, 1, MPI_LONG, &got[0], 1, MPI_LONG, next, first, 1, MPI_LONG, MPI_MIN, win, &r[1]);
    MPI_Wait(&r[1], MPI_STATUS_IGNORE);
    CHECK(got[0] == 35);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    MPI_Compare_and_swap(&five, &seven, &got[1], MPI_LONG, next, first, win);
    MPI_Compare_and_swap(&seven, &five, &got[2], MPI_LONG, next, first, win);
    MPI_Fetch_and_op(&five, &got[3], MPI_LONG, next, first, MPI_SUM, win);
    MPI_Fetch_and_op(NULL, &got[4], MPI_LONG, next, first, MPI_NO_OP, win);
    MPI_Win_flush_local(next, win);
    CHECK(got[1] == 5 && got[2] == 5 && got[3] == 7 && got[4] == 12);
    MPI_Win_flush_all(win);
    MPI_Rget(got, 1, MPI_LONG, next, first, 1, MPI_LONG, win, &r[0]);
    MPI_Win_unlock(next, win);
    CHECK(got[0] == 12);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
}

/* A token goes round twice: past ranks that only call MPI_Win_sync, and past ranks that call nothing. */
static void passive(void) {
    volatile long *token = &own[3];
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (long round = 1; round <= 2; round++) {
        while (*token < round - (rank == 0))
            if (round == 1)
                MPI_Win_sync(win);
        MPI_Accumulate(&round, 1, MPI_LONG, next, first + 3 * step, 1, MPI_LONG, MPI_REPLACE, win);
        MPI_Win_flush_local_all(win);
    }
    MPI_Win_unlock_all(win);
}

static void use(MPI_Aint own_first, MPI_Aint own_step) {
    memset(own, 0, sizeof(long[2 * LONG]));
    MPI_Aint mine[] = {own_first, own_step}, theirs[2];
    MPI_Sendrecv(mine, 2, MPI_AINT, previous, 0, theirs, 2, MPI_AINT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    first = theirs[0], step = theirs[1];
    void (*const parts[])(void) = {fenced, posted, locked, passive};
    for (int i = 0; i < 4; i++) {
        parts[i]();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
}

/* Pairs have gaps, and a long double has no atomic instruction. */
static void odd_types(void) {
    struct {
        long double sum;
        struct {
            short value;
            int index;
        } best[2];
    } * part, operand = {0.25L, {{(short)rank, rank}, {9, ranks - rank}}};
    MPI_Win_allocate(sizeof *part, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win);
    memset(part, 0, sizeof *part);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&operand.sum, 1, MPI_LONG_DOUBLE, 0, 0, 1, MPI_LONG_DOUBLE, MPI_SUM, win);
    MPI_Accumulate(operand.best, 2, MPI_SHORT_INT, 0, sizeof(long double), 2, MPI_SHORT_INT, MPI_MAXLOC, win);
    MPI_Win_fence(0, win);
    if (rank == 0)
        CHECK(part->sum == 0.25L * ranks && part->best[0].index == ranks - 1 && part->best[1].index == 1);
    MPI_Win_free(&win);
}

/* A type of absolute addresses spans two attachments, and the gap between them. */
static void from_bottom(void) {
    static int cells[3];
    int lengths[] = {1, 1}, values[] = {rank + 1, rank + 2};
    MPI_Aint mine[2], theirs[2];
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (long i = 0; i < 2; i++) {
        MPI_Win_attach(win, &cells[2 * i], sizeof(int));
        MPI_Get_address(&cells[2 * i], &mine[i]);
    }
    MPI_Sendrecv(mine, 2, MPI_AINT, previous, 0, theirs, 2, MPI_AINT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Datatype both;
    MPI_Type_create_hindexed(2, lengths, theirs, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Win_fence(0, win);
    MPI_Put(values, 2, MPI_INT, next, 0, 1, both, win);
    MPI_Win_fence(0, win);
    CHECK(cells[0] == previous + 1 && cells[1] == 0 && cells[2] == previous + 2);
    MPI_Type_free(&both);
    MPI_Win_detach(win, &cells[0]);
    MPI_Win_free(&win);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    static long memory[2 * LONG];
    int unit = 1 << rank % 4;
    MPI_Win_allocate(sizeof memory + 3, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    use(0, (MPI_Aint)sizeof(long) / unit);
    own = memory;
    MPI_Win_create(memory, sizeof memory, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    use(0, (MPI_Aint)sizeof(long) / unit);
    for (int plain = -1; plain <= 0; plain++) { /* all ranks' memory from the library, and then all but one's */
        char *block;
        MPI_Alloc_mem(sizeof memory + 8, MPI_INFO_NULL, &block);
        own = rank == plain ? memory : (long *)(block + 8);
        MPI_Win_create(own, sizeof memory, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        use(0, (MPI_Aint)sizeof(long) / unit);
        MPI_Free_mem(block);
    }
    own = memory;
    MPI_Aint address;
    MPI_Get_address(memory, &address);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, memory, sizeof memory);
    use(address, sizeof(long));
    odd_types();
    from_bottom();
    return end();
}
