/* Loads the Go core and readies threads to call it, and puts back all that Go changes in either. */
#define _GNU_SOURCE
#include "guest.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void (*muster_enter)(struct muster_call *call);
static void (*attach)(int threads);
static _Atomic int threads; /* the program's that have called, and still live */
static pthread_key_t counted;

static void flush_streams(void) { (void)fflush(NULL); }

static _Noreturn void leave(int status) {
    flush_streams();
    _exit(status);
}

void muster_fail(const char *format, ...) {
    char why[PATH_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(why, sizeof why, format, args); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    va_end(args);
    (void)fprintf(stderr, "mpi: %s\n", why);
    leave(1);
}

static bool wait_for_word(uint32_t *word, long nanoseconds) {
    if (!muster_programs_thread())
        return false;
    struct timespec limit = {0, nanoseconds};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, nanoseconds ? &limit : NULL);
    return true;
}

/* Go takes some signals as it is loaded, and changes the flags of all other handlers. */
static struct sigaction before[NSIG];

static void restore_handlers(void) {
    struct sigaction after;
    for (int s = 1; s < NSIG; s++)
        if (sigaction(s, NULL, &after) == 0 &&
            (after.sa_handler != before[s].sa_handler || after.sa_flags != before[s].sa_flags))
            sigaction(s, &before[s], NULL);
}

/* open_core opens libmuster.so, which lies beside this front. */
static void *open_core(void) {
    static const char name[] = "libmuster.so";
    static char path[PATH_MAX + sizeof name];
    Dl_info front;
    if (!dladdr(&muster_shared, &front) || !realpath(front.dli_fname, path))
        muster_fail("cannot load muster's library: its folder has gone");
    memcpy(strrchr(path, '/') + 1, name, sizeof name);

    for (int s = 1; s < NSIG; s++)
        sigaction(s, NULL, &before[s]);
    void *core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!core)
        muster_fail("cannot load muster's library: %s", dlerror());
    ((void (*)(void))dlsym(core, "muster_await"))();
    ((void (*)(void (*)(void)))dlsym(core, "muster_between_threads"))(restore_handlers);
    return core;
}

static void uncount(void *unused) {
    (void)unused;
    threads--;
}

static void load(void) {
    muster_check_room();
    muster_quiet_valgrind();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    static muster_cpus own, ranks;
    bool known = sched_getaffinity(0, sizeof own, own.part) == 0;
    ranks = own;
    muster_add_ranks_cpus(&ranks);
    bool widened =
        known && !CPU_EQUAL_S(sizeof own, own.part, ranks.part) && sched_setaffinity(0, sizeof ranks, ranks.part) == 0;
    muster_hide_variables(true);

    void *core = open_core();

    muster_hide_variables(false);
    if (widened)
        sched_setaffinity(0, sizeof own, own.part);
    setrlimit(RLIMIT_NOFILE, &files);

    ((void (*)(struct muster_setup *))dlsym(core, "muster_start"))(&(struct muster_setup){
        .abi = MUSTER_ABI,
        .objects = (uintptr_t)muster_objects,
        .shared = (uintptr_t)&muster_shared,
        .call_out = (uintptr_t)muster_call_out,
        .getenv = (uintptr_t)getenv,
        .alloc = (uintptr_t)aligned_alloc,
        .free = (uintptr_t)free,
        .exit = (uintptr_t)leave,
        .flush = (uintptr_t)flush_streams,
        .wait = (uintptr_t)wait_for_word,
        .caller = (uintptr_t)muster_caller,
        .base = (uintptr_t)muster_base,
        .frames = (uintptr_t)muster_frames,
        .current = (uintptr_t)muster_current_call,
    });
    muster_enter = (void (*)(struct muster_call *))dlsym(core, "muster_enter");
    attach = (void (*)(int))dlsym(core, "muster_attach_thread");
    if (pthread_key_create(&counted, uncount) != 0 || pthread_atfork(NULL, NULL, muster_note_fork) != 0)
        muster_fail("cannot load muster's library: the process is out of memory or of thread keys");
}

/* At a thread's first call Go gives it a signal stack, and unblocks some signals. */
void muster_attach(void) {
    int saved = errno;
    sigset_t all, mask;
    stack_t stack;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    sigaltstack(NULL, &stack);
#ifdef __x86_64__
    unsigned arithmetic = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(arithmetic | 0x1f80); /* no traps */
#endif

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    pthread_setspecific(counted, &counted);
    attach(++threads);

#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(arithmetic);
#endif
    sigaltstack(&stack, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = saved;
}
