/* Plays the scene that its argument names, for a test that watches from outside. */
#define _GNU_SOURCE
#include "check.h"

#include <dirent.h>
#include <fenv.h>
#include <float.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void *forbidden(void) { return mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void crash(void) { *(volatile char *)forbidden() = 1; }

static void bad_buffer(void) {
    char room[64];
    MPI_Sendrecv(forbidden(), 64, MPI_CHAR, 0, 0, room, 64, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

/* Only the kernel reads so long a message on its way into a socket. */
static void bad_long_buffer(void) {
    static char room[4096];
    if (rank == 0)
        MPI_Send(forbidden(), sizeof room, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(room, sizeof room, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void overflow(void) {
    double in = DBL_MAX, sum = DBL_MAX;
    feenableexcept(FE_OVERFLOW);
    MPI_Reduce_local(&in, &sum, 1, MPI_DOUBLE, MPI_SUM);
}

static void give_up(int number) { MPI_Abort(MPI_COMM_WORLD, number); }

static void abort_after_fault(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up}, NULL);
    bad_buffer();
}

static void wait_for_ever(void) { MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); }

static void abort_after_alarm(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 20000}}, NULL);
    wait_for_ever();
}

static void wrong_call(void) { MPI_Send(NULL, 0, MPI_INT, ranks, 0, MPI_COMM_WORLD); }

/* The child's send is one that would need no call into the core, after those before it. */
static void call_in_child(void) {
    for (int i = 0; i < 8; i++) {
        int got = -1, status = 0;
        if (rank == 0 && i == 7) {
            if (fork() == 0)
                _exit(MPI_Send(&got, 1, MPI_INT, 1, 0, MPI_COMM_WORLD) + 40);
            wait(&status);
            printf("child: %d\n", WEXITSTATUS(status));
        }
        MPI_Send(&i, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        MPI_Recv(&got, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(got == i);
    }
}

static void leak(void) { CHECK(malloc(4096)); } /* NOLINT(clang-analyzer-unix.Malloc) */

/* Waits for the test to make a file, while the other ranks wait in a call. */
static void linger(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("%d %d\n", rank, getpid());
    (void)fflush(stdout);
    while (rank == 0 && access("go", F_OK) != 0)
        usleep(10000);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Prints the number of CPUs of this thread, and the fewest that any of the library's has. */
static void count_cpus(void) {
    cpu_set_t cpus;
    int own = 0, fewest = CPU_SETSIZE;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        pid_t id = (pid_t)strtol(task->d_name, NULL, 10);
        if (id == 0 || sched_getaffinity(id, sizeof cpus, &cpus) != 0)
            continue;
        if (id == getpid())
            own = CPU_COUNT(&cpus);
        else if (CPU_COUNT(&cpus) < fewest)
            fewest = CPU_COUNT(&cpus);
    }
    closedir(tasks);
    printf("program: %d, library: %s\n", own, fewest > 1 ? "more" : "1");
}

static void show_variable(void) { printf("GOMEMLIMIT=%s\n", getenv("GOMEMLIMIT")); }

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* Branches on every byte that it has received, for a memory checker to look at. */
static void exchange(void) {
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int count = 1; count < 200000; count *= 7) {
        int *out = malloc(count * sizeof *out), *in = malloc(count * sizeof *in), *sum;
        MPI_Alloc_mem((MPI_Aint)(count * sizeof *sum), MPI_INFO_NULL, &sum);
        for (int i = 0; i < count; i++)
            out[i] = i;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, count, MPI_INT, (rank + 1) % ranks, 5, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, count, MPI_INT, (rank + ranks - 1) % ranks, 5, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(in, sum, count, MPI_INT, count % 3 ? op : MPI_SUM, MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, sum, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        CHECK(statuses[0].MPI_TAG == 5);
        for (int i = 0; i < count; i++)
            CHECK(in[i] == i && sum[i] == i * ranks);
        free(in), free(out), MPI_Free_mem(sum);
    }
    MPI_Op_free(&op);
}

#define SCENE(name)                  \
    if (strcmp(argv[1], #name) == 0) \
    name()

int main(int argc, char **argv) {
    CHECK(argc == 2);
    begin(MPI_THREAD_SINGLE);
    if (rank == 0 && strcmp(argv[1], "linger") != 0)
        puts("begun"); /* which stays in the stream's buffer */
    SCENE(crash);
    SCENE(bad_buffer);
    SCENE(bad_long_buffer);
    SCENE(overflow);
    SCENE(abort_after_fault);
    SCENE(abort_after_alarm);
    SCENE(wrong_call);
    SCENE(call_in_child);
    SCENE(leak);
    SCENE(linger);
    SCENE(count_cpus);
    SCENE(show_variable);
    SCENE(exchange);
    return end();
}
