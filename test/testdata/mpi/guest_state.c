/* Calls leave the process and the thread as the program had them, and threads that exit leave nothing. Ranks: 2. */
#define _GNU_SOURCE
#include "check.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct state {
    long error, rounding, traps, raised, slack, files;
    void *signal_stack;
    cpu_set_t cpus;
};

static volatile sig_atomic_t samples;

static void sample(int number) { samples += number == SIGPROF; }

static struct state state(void) {
    struct state s = {errno, fegetround(), fegetexcept(), 0, prctl(PR_GET_TIMERSLACK), 0, NULL, {{0}}};
    s.raised = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    struct rlimit files;
    stack_t stack;
    getrlimit(RLIMIT_NOFILE, &files);
    sigaltstack(NULL, &stack);
    sched_getaffinity(0, sizeof s.cpus, &s.cpus);
    s.files = (long)files.rlim_cur, s.signal_stack = stack.ss_sp;
    return s;
}

static void check_state(struct state before) {
    struct state now = state();
    struct sigaction profiler;
    sigaction(SIGPROF, NULL, &profiler);
    CHECK(profiler.sa_handler == sample && !(profiler.sa_flags & SA_ONSTACK) && samples == 0);
    CHECK(now.error == before.error && now.slack == before.slack && now.files == before.files);
    CHECK(now.rounding == before.rounding && now.traps == before.traps && now.raised == before.raised);
    CHECK(now.signal_stack == before.signal_stack && CPU_EQUAL(&now.cpus, &before.cpus));
}

static long status_field(const char *name) {
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name), NULL, 10);
    (void)fclose(status);
    return value;
}

static void *call_once(void *own_stack) {
    static char room[64 << 10];
    if (own_stack)
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    errno = EDOM;
    struct state before = state();
    MPI_Barrier(MPI_COMM_SELF);
    check_state(before);
    return NULL;
}

static void threads_come_and_go(int count) {
    for (int i = 0; i < count; i++) {
        pthread_t other;
        CHECK(pthread_create(&other, NULL, call_once, i % 2 ? &other : NULL) == 0);
        pthread_join(other, NULL);
    }
}

/* Enough for Go to collect several times, while traps are on. */
static void make_garbage(void) {
    static int ones[1000], places[1000];
    for (int i = 0; i < 1000; i++)
        ones[i] = 1, places[i] = i * i;
    for (int i = 0; i < 1000; i++) {
        MPI_Datatype scattered;
        MPI_Type_indexed(1000, ones, places, MPI_INT, &scattered);
        MPI_Type_commit(&scattered);
        MPI_Type_free(&scattered);
    }
}

static void children_run(void) {
    int status = system("exit 7"); /* NOLINT(cert-env33-c) */
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    pid_t child = fork();
    if (child == 0) {
        int same = -1;
        MPI_Comm_rank(MPI_COMM_WORLD, &same); /* which needs no core */
        _exit(same == rank ? 8 : 1);
    }
    CHECK(wait(&status) == child && WIFEXITED(status) && WEXITSTATUS(status) == 8);
}

int main(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 200;
    setrlimit(RLIMIT_NOFILE, &files);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = sample}, NULL);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    setenv("OMPI_MCA_mpi_initial_errhandler", "mpi_errors_return", 1); /* which Go's own getenv would miss */
    errno = EDOM;
    struct state before = state();

    begin(MPI_THREAD_MULTIPLE);
    check_state(before);
    FAILS(MPI_ERR_RANK, MPI_Send(NULL, 0, MPI_INT, ranks, 0, MPI_COMM_WORLD));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    if (rank == 0)
        usleep(20000); /* so that the other sleeps in its call */
    MPI_Barrier(MPI_COMM_WORLD);
    make_garbage();
    check_state(before);

    threads_come_and_go(50);
    long kibibytes = status_field("VmRSS:"), threads = status_field("Threads:");
    threads_come_and_go(500);
    CHECK(status_field("VmRSS:") - kibibytes < 2000 && status_field("Threads:") - threads < 10);

    CHECK(setgid(getgid()) == 0); /* for which glibc signals every thread, and waits */
    children_run();
    MPI_Barrier(MPI_COMM_WORLD);
    return end();
}
