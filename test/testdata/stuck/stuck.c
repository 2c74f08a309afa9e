/* Jobs that deadlock, and some that only seem to. The argument chooses one. A comment names each line that a report
 * should. */
#define _GNU_SOURCE
#include <mpi.h>

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int rank, size, word;
static const unsigned longer_than_detection = 4;

static void receive(int from, int tag, MPI_Comm comm) {
    int got = 0;
    MPI_Recv(&got, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE); /* receive */
    __atomic_add_fetch(&word, got, __ATOMIC_RELAXED);
}

static void *ring(void *unused) {
    receive((rank + 1) % size, 7, MPI_COMM_WORLD);
    return unused;
}

static void wrong_tag(void) {
    MPI_Comm solver;
    MPI_Comm_dup(MPI_COMM_WORLD, &solver);
    MPI_Comm_set_name(solver, "solver");
    for (int i = 0; i < 1000; i++) /* the fast path's packets count too */
        MPI_Sendrecv_replace(&word, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, solver, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Send(&word, 1, MPI_INT, 1, 8, solver);
    receive(1 - rank, 7, solver);
}

static void requests(void) {
    MPI_Request pending[2];
    int got, sum = 0;
    if (rank == 0) {
        MPI_Irecv(&got, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, &pending[0]);
        MPI_Iallreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &pending[1]);
        MPI_Status statuses[2];
        MPI_Waitall(2, pending, statuses); /* waitall */
    }
}

static void missed_collective(void) {
    for (int i = 0; i < 200; i++) /* these come to use shared memory, from C */
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Ssend(&word, 1, MPI_INT, 1, 3, MPI_COMM_WORLD);                  /* ssend */
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* allreduce */
}

static void missed_scan(void) {
    int sum;
    for (int i = 0; i < 200 + rank; i++) /* C begins the last of these, and leaves it to Go */
        MPI_Scan(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* scan */
    ring(NULL);
}

static void missed_fence(void) {
    MPI_Win win;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (rank == 0)
        ring(NULL);
    MPI_Win_fence(0, win); /* fence */
    MPI_Win_free(&win);
}

static void *send_to_ring(void *unused) {
    const int one = 1;
    MPI_Send(&one, 1, MPI_INT, (rank + size - 1) % size, 7, MPI_COMM_WORLD);
    return unused;
}

static void *send_late(void *unused) {
    sleep(longer_than_detection);
    return send_to_ring(unused);
}

static void *sleep_for_ever(void *unused) {
    for (;;)
        sleep(1);
    return unused;
}

static void *wait_for_ever(void *unused) {
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    return unused;
}

/* It has been in the library, as an OpenMP thread that waits at a barrier may have. */
static void *call_and_wait(void *unused) {
    MPI_Comm own;
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Comm_free(&own);
    return wait_for_ever(unused);
}

static sem_t *shared;

static void *send_when_told(void *unused) {
    while (sem_wait(shared) != 0)
        continue;
    return send_to_ring(unused);
}

/* beside runs the ring while another thread does something. */
static void beside(void *(*other)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, other, NULL);
    ring(NULL);
    pthread_join(thread, NULL);
}

static void told_by_a_process(void) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    if (fork() == 0) {
        sleep(longer_than_detection);
        _exit(sem_post(shared));
    }
    beside(send_when_told);
}

static void spawn(char *program, char *scene) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    const int is_parent = other == MPI_COMM_NULL;
    const int children = strcmp(scene, "spawn-ended") == 0 ? 3 : 1; /* of which the parent hears only the first */
    if (is_parent)
        MPI_Comm_spawn(program, (char *[]){scene, NULL}, children, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    if (strcmp(scene, "spawn") == 0) {
        receive(0, 5, other);
    } else if (is_parent) {
        receive(0, 5, other);
        MPI_Comm_disconnect(&other);
        if (strcmp(scene, "spawn-ended") == 0)
            ring(NULL);
    } else {
        sleep(strcmp(scene, "spawn-slow") == 0 ? longer_than_detection : 0);
        if (rank == 0)
            MPI_Send(&word, 1, MPI_INT, 0, 5, other);
        MPI_Comm_disconnect(&other);
    }
}

/* meet_again has two launchers' jobs part, and then meet by their group. The client is late for that. */
static void meet_again(int serves) {
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0 && serves) {
        MPI_Open_port(MPI_INFO_NULL, port);
        if (symlink(port, "port") != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    while (rank == 0 && !serves && readlink("port", port, sizeof port - 1) < 0)
        usleep(10000);
    MPI_Comm both;
    MPI_Group sides[2], all;
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &both);
    MPI_Comm_group(both, &sides[serves]);
    MPI_Comm_remote_group(both, &sides[!serves]);
    MPI_Group_union(sides[0], sides[1], &all);
    MPI_Comm_disconnect(&both);
    sleep(serves ? 0 : longer_than_detection);
    MPI_Comm_create_from_group(all, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &both);
    MPI_Comm_disconnect(&both);
}

int main(int argc, char **argv) {
    const char *scene = argv[1];
    int level;
    MPI_Init_thread(&argc, &argv, strstr(scene, "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const struct {
        const char *name;
        void (*alone)(void);
        void *(*other)(void *);
    } scenes[] = {
        {"tag", wrong_tag, NULL},
        {"requests", requests, NULL},
        {"collective", missed_collective, NULL},
        {"scan", missed_scan, NULL},
        {"fence", missed_fence, NULL},
        {"thread-told", told_by_a_process, NULL},
        {"thread-late", NULL, send_late},
        {"thread-idle", NULL, wait_for_ever},
        {"thread-returned", NULL, call_and_wait},
        {"thread-stuck", NULL, ring},
        {"funneled", NULL, sleep_for_ever},
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scene, scenes[i].name) == 0)
            scenes[i].alone ? scenes[i].alone() : beside(scenes[i].other);
    if (strcmp(scene, "ring") == 0)
        ring(NULL);
    else if (strstr(scene, "spawn"))
        spawn(argv[0], argv[1]);
    else if (strstr(scene, "again"))
        meet_again(strcmp(scene, "again-server") == 0);
    MPI_Finalize(); /* finalize */
    return 0;
}
