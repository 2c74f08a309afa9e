/* The program's signals and handlers stay its own. Ranks: 2. */
#define _GNU_SOURCE
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static _Thread_local volatile sig_atomic_t programs_thread, handled;
static volatile sig_atomic_t strayed;

/* It needs far more stack than a goroutine starts with. */
static void handle(int number) {
    volatile char locals[300 << 10];
    for (size_t i = 0; i < sizeof locals; i += 256)
        locals[i] = (char)number;
    strayed |= !programs_thread;
    handled++;
}

/* Keeps the thread inside MPI until it has handled many signals. */
static void *exchange(void *comm) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    programs_thread = 1;
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    for (int fewest = 0; fewest < 40;) {
        int own = handled;
        MPI_Comm copy;
        MPI_Comm_dup(*(MPI_Comm *)comm, &copy);
        MPI_Allreduce(&own, &fewest, 1, MPI_INT, MPI_MIN, copy);
        MPI_Comm_free(&copy);
    }
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    return NULL;
}

static void handlers_interrupt_calls(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    programs_thread = 1;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    exchange(&world);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, exchange, &world) == 0);
    pthread_join(other, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    CHECK(!strayed);
}

/* Any thread that did not block one of these would end the process, or swallow the signal. */
static const int awaited[] = {SIGUSR1, SIGTERM, SIGCHLD, SIGPROF, SIGURG, SIGPIPE, 34};

static void blocked_signals_wait(void) {
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, awaited[i]);
        kill(getpid(), awaited[i]);
        usleep(2000); /* for another thread to take it */
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(sigtimedwait(&one, NULL, &(struct timespec){0, 0}) == awaited[i]);
    }
}

static int is_as(int number, const struct sigaction *before) {
    const int flags = SA_ONSTACK | SA_RESTART | SA_SIGINFO;
    struct sigaction now;
    return sigaction(number, NULL, &now) != 0 ||
           (now.sa_handler == before->sa_handler && (now.sa_flags & flags) == (before->sa_flags & flags));
}

/* The library borrows an unused SIGPROF for as long as it takes to start a thread, which it may be doing now. */
static int is_given_back(const struct sigaction *before) {
    for (int tries = 0; tries < 20000; tries++, usleep(1000))
        if (is_as(SIGPROF, before))
            return 1;
    return 0;
}

int main(void) {
    sigset_t mask, mask_after;
    sigemptyset(&mask);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
        sigaddset(&mask, awaited[i]);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    (void)signal(SIGUSR2, handle);
    (void)signal(SIGBUS, handle);
    (void)signal(SIGHUP, SIG_IGN);
    static struct sigaction before[NSIG];
    for (int s = 1; s < NSIG; s++)
        sigaction(s, NULL, &before[s]);

    begin(MPI_THREAD_SERIALIZED);
    pthread_sigmask(SIG_BLOCK, NULL, &mask_after);
    for (int s = 1; s < NSIG; s++) {
        CHECK(sigismember(&mask, s) == sigismember(&mask_after, s));
        CHECK(s == SIGPROF ? is_given_back(&before[s]) : is_as(s, &before[s]));
    }
    handlers_interrupt_calls();
    blocked_signals_wait();
    return end();
}
