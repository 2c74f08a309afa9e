/* Sessions before, beside and after the world. With an argument, the world comes first. Ranks: 1 3. */
#define _GNU_SOURCE
#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

#if MPI_VERSION >= 4
static int handled;

static void on_session(MPI_Session *session, int *code, ...) { handled += session && *code != MPI_SUCCESS; }
static void on_comm(MPI_Comm *comm, int *code, ...) { handled += *comm == MPI_COMM_NULL && *code != MPI_SUCCESS; }

static void has(MPI_Info info, const char *key, const char *want) {
    char value[64];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    CHECK(found && !strcmp(value, want));
    MPI_Info_free(&info);
}

static void describe(MPI_Session session) {
    MPI_Info info;
    char name[8];
    int sets, room = 0;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, NULL);
    CHECK(sets == 2 && room == sizeof "mpi://WORLD");
    room = sizeof name;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &room, name);
    CHECK(!strcmp(name, "mpi://S"));
    MPI_Session_get_pset_info(session, "mpi://SELF", &info);
    has(info, "mpi_size", "1");
    MPI_Session_get_info(session, &info);
    has(info, "thread_level", "MPI_THREAD_MULTIPLE");
}

/* use sums over all ranks, and then pairs rank 0 with the rest. */
static void use(MPI_Session session) {
    MPI_Group all, sides[2];
    MPI_Comm comm;
    int one = 1, sum, zero = 0;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "a tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == ranks);
#if MPI_VERSION >= 5
    char room[MPI_BSEND_OVERHEAD + sizeof one], *was;
    MPI_Session_attach_buffer(session, room, sizeof room);
    MPI_Bsend(&one, 1, MPI_INT, rank, 0, comm);
    MPI_Recv(&sum, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Session_detach_buffer(session, &was, &sum);
    CHECK(was == room && sum == sizeof room);
#endif
    MPI_Comm_free(&comm);
    MPI_Group_incl(all, 1, &zero, &sides[0]);
    MPI_Group_excl(all, 1, &zero, &sides[1]);
    MPI_Intercomm_create_from_groups(sides[rank > 0], 0, sides[rank == 0], 0, "a tag", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &comm);
    CHECK((comm == MPI_COMM_NULL) == (ranks == 1));
    if (ranks > 1) {
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(sum == (rank ? 1 : ranks - 1));
        MPI_Comm_disconnect(&comm);
    }
}

/* The handler that a creation is given takes that call's errors too. */
static void errors(void) {
    MPI_Errhandler for_session, for_comm;
    MPI_Session session;
    MPI_Group self;
    MPI_Info info;
    MPI_Session_create_errhandler(on_session, &for_session);
    MPI_Comm_create_errhandler(on_comm, &for_comm);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    FAILS(MPI_ERR_INFO_VALUE, MPI_Session_init(info, for_session, &session));
    CHECK(handled == 1 && session == MPI_SESSION_NULL);
    MPI_Session_init(MPI_INFO_NULL, for_session, &session);
    MPI_Errhandler_free(&for_session);
    FAILS(MPI_ERR_ARG, MPI_Group_from_session_pset(session, "mpi://MOON", &self));
    CHECK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER) == MPI_SUCCESS && handled == 3);
    MPI_Group_from_session_pset(session, "mpi://SELF", &self);
    FAILS(MPI_ERR_ARG, MPI_Comm_create_from_group(self, "t", MPI_INFO_NULL, for_comm, NULL));
    CHECK(handled == 4);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

static MPI_Session open_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    use(session);
    return session;
}

static void last_session(void) {
    MPI_Session session = open_session();
    MPI_Session_finalize(&session);
    if (rank == 0)
        puts("ok");
}

/* world_first uses the fast path and the shared heap, on both sides of the rank's time outside its job. */
static void world_first(void) {
    int *before, *after;
    MPI_Group all;
    MPI_Comm comm;
    begin(MPI_THREAD_SINGLE);
    MPI_Alloc_mem(sizeof *before, MPI_INFO_NULL, &before);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    MPI_Session session = open_session();
    MPI_Alloc_mem(sizeof *after, MPI_INFO_NULL, &after);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    for (int i = 0; i < 2; i++) {
        int *cell = i ? after : before;
        MPI_Win win;
        MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, comm, &win);
        MPI_Win_fence(0, win);
        MPI_Put(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK(*cell == (rank + ranks - 1) % ranks);
        MPI_Win_free(&win);
        CHECK(MPI_Free_mem(cell) == MPI_SUCCESS);
    }
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        world_first();
        last_session();
        return 0;
    }
    errors();
    pid_t copy = fork();
    if (copy == 0)
        exit(0); /* which must not take the rank out of its job */
    CHECK(waitpid(copy, NULL, 0) == copy);
    MPI_Session session = open_session();
    describe(session);
    int started;
    MPI_Initialized(&started);
    CHECK(!started);
    begin(MPI_THREAD_SINGLE);
    MPI_Finalize();
    use(session);
    MPI_Session_finalize(&session);
    return atexit(last_session);
}
#else
int main(void) {
    begin(MPI_THREAD_SINGLE);
    return end();
}
#endif
