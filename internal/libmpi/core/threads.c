/* Starts Go's threads. Left alone, each would take after whichever thread happened to need it. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <time.h>

#define HIDDEN __attribute__((visibility("hidden")))

void __real_free(void *memory);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *arg);

/* All below is guarded by this, which is held until the new thread has settled. */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static int started, borrowed;
static cpu_set_t home[16];
static bool has_home, unanswered;
static sem_t begun, settled;
static void *(*next_run)(void *);
static _Atomic pthread_t newcomer;
static void *_Atomic unfreed;

/* A large `ulimit -s` would be reserved for each thread. */
static const size_t largest_stack = 8 << 20;

/* Go's monitor, its second thread, would otherwise wake thousands of times a second on the core that the program
 * computes on. The other threads sleep for microseconds while work waits, so they must be punctual. */
static const unsigned long monitor_slack = 20 * 1000 * 1000;

/* Go unblocks some signals on its threads, and so they would get those that the program has blocked in order to wait
 * for them. A thread's mask can be changed from outside only by a handler. So each thread begins with one of those
 * signals pending, whose handler is borrowed meanwhile. */
static void block_again(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    if (!pthread_equal(pthread_self(), newcomer))
        return;
    /* With the faults blocked too, one ends the process at once, and no handler overruns a goroutine's small stack. */
    const int signals[] = {SIGCHLD, SIGPROF, SIGRTMIN, SIGSTKFLT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&((ucontext_t *)context)->uc_sigmask, signals[i]);
    sem_post(&settled);
}

static void *begin(void *arg) {
    void *(*run)(void *) = next_run;
    prctl(PR_SET_NAME, "libmuster");
    if (started == 1)
        prctl(PR_SET_TIMERSLACK, monitor_slack);
    if (has_home)
        sched_setaffinity(0, sizeof home, home);
#ifdef __x86_64__
    /* No traps, since a reduction may run here. */
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x1f80);
#endif
    newcomer = pthread_self();
    if (!unanswered)
        pthread_kill(pthread_self(), borrowed);
    sem_post(&begun);
    return run(arg);
}

static int create(pthread_t *thread, const pthread_attr_t *attr, void *arg) {
    pthread_attr_t small;
    size_t size = 0;
    pthread_attr_init(&small);
    pthread_attr_getstacksize(attr ? attr : &small, &size);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED); /* as all of Go's are */
    pthread_attr_setstacksize(&small, size < largest_stack ? size : largest_stack);
    int failure = __real_pthread_create(thread, &small, begin, arg);
    pthread_attr_destroy(&small);
    /* The program's thread-local variables are part of each stack. */
    return failure == EINVAL ? __real_pthread_create(thread, attr, begin, arg) : failure;
}

/* await_newcomer gives up if the signal does not arrive, as under the thread sanitizer. */
static void await_newcomer(void) {
    while (sem_wait(&begun) != 0)
        continue;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    while (!unanswered && sem_timedwait(&settled, &limit) != 0)
        unanswered = errno != EINTR;
}

/* Go begins a thread by freeing its argument, for which glibc would reserve an arena of 64 MiB. So the linker sends
 * the core's calls of free here, and the thread that starts the next one does that. */
HIDDEN void __wrap_free(void *memory) {
    void *none = NULL;
    if (!pthread_equal(pthread_self(), newcomer) || !atomic_compare_exchange_strong(&unfreed, &none, memory))
        __real_free(memory);
}

/* muster_between_threads runs a function while no handler is borrowed. */
void muster_between_threads(void (*function)(void)) {
    pthread_mutex_lock(&starting);
    function();
    pthread_mutex_unlock(&starting);
}

/* The linker sends Go's calls of pthread_create here. All signals are blocked. */
HIDDEN int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *arg) {
    int saved = errno;
    pthread_mutex_lock(&starting);
    if (started == 0) {
        has_home = sched_getaffinity(0, sizeof home, home) == 0;
        sem_init(&begun, 0, 0);
        sem_init(&settled, 0, 0);
    }
    struct sigaction ours = {.sa_sigaction = block_again, .sa_flags = SA_SIGINFO | SA_RESTART}, theirs, meanwhile;
    sigfillset(&ours.sa_mask);
    /* Debuggers pass SIGPROF in silence, but a profiler must keep it. Nothing uses SIGSTKFLT. */
    sigaction(SIGPROF, NULL, &theirs);
    borrowed = theirs.sa_handler == SIG_DFL || theirs.sa_handler == SIG_IGN ? SIGPROF : SIGSTKFLT;
    sigaction(borrowed, &ours, &theirs);

    __real_free(atomic_exchange(&unfreed, NULL));
    next_run = run;
    int failure = create(thread, attr, arg);
    if (!failure) {
        await_newcomer();
        started++;
    }

    if (unanswered)
        sigaction(borrowed, &(struct sigaction){.sa_handler = SIG_IGN}, &meanwhile); /* which discards ours */
    else
        sigaction(borrowed, &theirs, &meanwhile);
    if (unanswered || meanwhile.sa_sigaction != block_again)
        sigaction(borrowed, meanwhile.sa_sigaction == block_again ? &theirs : &meanwhile, NULL);
    pthread_mutex_unlock(&starting);
    errno = saved;
    return failure;
}
