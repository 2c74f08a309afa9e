/* Every mode of send, probes, cancellation, and the calls that complete requests. Ranks: 1 3. */
#include "check.h"

enum { LONG = 100000 };

static int next, previous, out[LONG], in[LONG];

static void fill(int seed) {
    for (int i = 0; i < LONG; i++) {
        out[i] = seed + rank + i;
        in[i] = -1;
    }
}

static void holds(int seed, int n, const MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(count == n && status->MPI_SOURCE == previous && status->MPI_TAG == seed);
    for (int i = 0; i < LONG; i++)
        CHECK(in[i] == (i < n ? seed + previous + i : -1));
}

typedef int starter(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void modes(int n) {
    static char room[sizeof out + MPI_BSEND_OVERHEAD];
    starter *sends[] = {MPI_Isend,     MPI_Issend,     MPI_Ibsend,     MPI_Irsend,
                        MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    MPI_Buffer_attach(room, sizeof room);
    for (int mode = 0; mode < 8; mode++) {
        MPI_Request r[2];
        MPI_Status statuses[2];
        fill(mode);
        MPI_Irecv(in, LONG, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &r[0]);
        MPI_Barrier(MPI_COMM_WORLD);
        sends[mode](out, n, MPI_INT, next, mode, MPI_COMM_WORLD, &r[1]);
        if (mode >= 4)
            MPI_Start(&r[1]);
        MPI_Waitall(2, r, statuses);
        holds(mode, n, &statuses[0]);
        CHECK(r[0] == MPI_REQUEST_NULL && (r[1] == MPI_REQUEST_NULL) == (mode < 4));
        if (mode >= 4)
            MPI_Request_free(&r[1]);
    }
    void *back;
    int size;
    MPI_Buffer_detach(&back, &size);
    CHECK(back == room && size == sizeof room);
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(out, 1, MPI_INT, next, 0, MPI_COMM_WORLD));
}

static void probes(void) {
    MPI_Request r;
    MPI_Message m;
    MPI_Status status;
    int found = 0;
    fill(9);
    MPI_Isend(out, LONG, MPI_INT, next, 9, MPI_COMM_WORLD, &r);
    while (!found)
        MPI_Improbe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &found, &m, &status);
    MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &found, &status);
    CHECK(!found);
    MPI_Mrecv(in, LONG, MPI_INT, &m, &status);
    holds(9, LONG, &status);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &m, &status);
    CHECK(m == MPI_MESSAGE_NO_PROC && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    CHECK(MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status) == MPI_SUCCESS);
}

static void cancellations(void) {
    MPI_Request r[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, 1, MPI_INT, previous, 20, MPI_COMM_WORLD, &r[0]);
    MPI_Issend(out, 1, MPI_INT, next, 21, MPI_COMM_WORLD, &r[1]);
    MPI_Cancel(&r[0]);
    MPI_Cancel(&r[1]);
    MPI_Waitall(2, r, statuses);
    MPI_Barrier(MPI_COMM_WORLD);
    int first, second, found;
    MPI_Test_cancelled(&statuses[0], &first);
    MPI_Test_cancelled(&statuses[1], &second);
    MPI_Iprobe(previous, 21, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(first && second && !found);
}

static void truncation(void) {
    MPI_Request r[2];
    MPI_Status statuses[2];
    int count, index;
    fill(30);
    MPI_Isend(out, 3, MPI_INT, next, 30, MPI_COMM_WORLD, &r[0]);
    MPI_Irecv(in, 2, MPI_INT, previous, 30, MPI_COMM_WORLD, &r[1]);
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, r, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
    holds(30, 2, &statuses[1]);
    MPI_Message m;
    MPI_Isend(out, 3, MPI_INT, next, 31, MPI_COMM_WORLD, &r[0]);
    MPI_Mprobe(previous, 31, MPI_COMM_WORLD, &m, statuses);
    FAILS(MPI_ERR_COUNT, MPI_Mrecv(in, -1, MPI_INT, &m, statuses));
    CHECK(m != MPI_MESSAGE_NULL);
    FAILS(MPI_ERR_TRUNCATE, MPI_Mrecv(in, 2, MPI_INT, &m, statuses));
    CHECK(m == MPI_MESSAGE_NULL);
    MPI_Wait(&r[0], statuses);
    MPI_Waitany(2, r, &index, statuses);
    MPI_Testsome(2, r, &count, in, statuses);
    CHECK(index == MPI_UNDEFINED && count == MPI_UNDEFINED);
    MPI_Status *volatile none = NULL; /* as from an empty vector; in MPICH that is not MPI_STATUSES_IGNORE */
    CHECK(MPI_Waitall(0, NULL, none) == MPI_SUCCESS && MPI_Testall(0, NULL, &index, none) == MPI_SUCCESS && index);
    CHECK(MPI_Waitsome(0, NULL, &count, NULL, none) == MPI_SUCCESS && count == MPI_UNDEFINED);
}

static int query(void *state, MPI_Status *status) {
    status->MPI_TAG = *(int *)state;
    return MPI_Status_set_elements(status, MPI_INT, 5);
}

static int forget(void *state) { return *(int *)state = MPI_SUCCESS; }
static int cancel(void *state, int complete) { return state && complete ? MPI_SUCCESS : MPI_ERR_OTHER; }

static void generalized(void) {
    int state = 77, done, count;
    MPI_Request r;
    MPI_Status status;
    MPI_Grequest_start(query, forget, cancel, &state, &r);
    MPI_Test(&r, &done, &status);
    CHECK(!done);
    MPI_Grequest_complete(r);
    MPI_Test(&r, &done, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(done && status.MPI_TAG == 77 && count == 5 && state == 0);
}

/* A status counts bytes, and 2^61 doubles have more than it can. */
static void huge_status(void) {
    const MPI_Count most = ((MPI_Count)1 << 60) - 1;
    MPI_Count count;
    MPI_Status status = {0};
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FAILS(MPI_SUCCESS, MPI_Status_set_elements_x(&status, MPI_DOUBLE, most));
    FAILS(MPI_ERR_COUNT, MPI_Status_set_elements_x(&status, MPI_DOUBLE, most + 1));
    FAILS(MPI_ERR_COUNT, MPI_Status_set_elements_x(&status, MPI_DOUBLE, (MPI_Count)1 << 61));
    MPI_Get_elements_x(&status, MPI_DOUBLE, &count);
    CHECK(count == most);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

#if MPI_VERSION >= 4
/* The ends pair up in the order in which they were made, although they start in the other. */
static void partitions(void) {
    MPI_Request r[4];
    MPI_Status statuses[4];
    for (int i = 0; i < 2; i++) {
        MPI_Psend_init(out + i * LONG / 2, 4, LONG / 8, MPI_INT, next, 40, MPI_COMM_WORLD, MPI_INFO_NULL, &r[i]);
        MPI_Precv_init(in + i * LONG / 2, 2, LONG / 4, MPI_INT, previous, 40, MPI_COMM_WORLD, MPI_INFO_NULL, &r[3 - i]);
    }
    for (int round = 0; round < 3; round++) {
        fill(round);
        MPI_Startall(4, r);
        MPI_Pready_range(0, 3, r[0]);
        MPI_Pready_list(4, (int[]){3, 1, 2, 0}, r[1]);
        for (int arrived = 0; !arrived;)
            MPI_Parrived(r[2], 1, &arrived);
        MPI_Waitall(4, r, statuses);
        CHECK(statuses[2].MPI_TAG == 40);
        for (int i = 0; i < LONG; i++)
            CHECK(in[i] == round + previous + i);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&r[i]);
    fill(41);
    memcpy(in, out, sizeof in);
    MPI_Isendrecv_replace_c(in, LONG, MPI_INT, next, 41, previous, 41, MPI_COMM_WORLD, r);
    MPI_Wait(r, statuses);
    holds(41, LONG, statuses);
}
#endif

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    modes(0);
    modes(3);
    modes(LONG);
    probes();
    cancellations();
    truncation();
    generalized();
    huge_status();
#if MPI_VERSION >= 4
    partitions();
#endif
    return end();
}
