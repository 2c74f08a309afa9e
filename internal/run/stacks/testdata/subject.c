/* A process to take stacks of. It prints a line when it is ready. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t counted, over;

static void count(int number) {
    if (number == SIGRTMIN)
        counted++;
    else
        over = 1;
}

static void ready(void) {
    puts("ready");
    (void)fflush(stdout);
}

static void count_signals(void) {
    struct sigaction action = {.sa_handler = count};
    sigfillset(&action.sa_mask);
    sigaction(SIGRTMIN, &action, NULL);
    sigaction(SIGRTMIN + 1, &action, NULL);
    ready();
    for (struct timespec now; !over;)
        clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%d\n", counted);
}

/* The parent of vfork cannot be interrupted until its child has ended. */
static void wait_in_kernel(void) {
    char c;
    if (vfork() == 0)                                       /* NOLINT */
        _exit(write(1, "ready\n", 6) + read(0, &c, 1) < 0); /* NOLINT */
    puts("over");
}

static void *work(void *unused) {
    ready();
    pause();
    return unused;
}

static void descend(int depth) { /* NOLINT(misc-no-recursion) */
    pthread_t worker;
    if (depth > 0)
        descend(depth - 1);
    else if (pthread_create(&worker, NULL, work, NULL) == 0)
        pthread_join(worker, NULL);
}

int main(int argc, char **argv) {
    if (argc < 2)
        descend(2);
    else if (strcmp(argv[1], "signals") == 0)
        count_signals();
    else
        wait_in_kernel();
    return 0;
}
