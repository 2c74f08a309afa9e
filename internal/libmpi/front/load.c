/* Loads the Go core, so that it is a good guest in the program's process. */
#define _GNU_SOURCE
#include "front.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void flush_streams(void) { (void)fflush(NULL); }

static _Noreturn void leave(int status) {
    flush_streams();
    _exit(status);
}

static _Noreturn void fail(const char *why) {
    (void)fprintf(stderr, "mpi: cannot load muster's library: %s\n", why);
    leave(1);
}

/* open_core opens libmuster.so, which lies beside this front. */
static void *open_core(void) {
    static const char name[] = "libmuster.so";
    Dl_info front;
    char path[PATH_MAX + sizeof name];
    if (!dladdr(&muster_shared, &front) || !realpath(front.dli_fname, path))
        fail("its folder has gone");
    memcpy(strrchr(path, '/') + 1, name, sizeof name);
    void *core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!core)
        fail(dlerror());
    return core;
}

static void load(void) {
    /* Go's threads keep the mask that they start with, so no signal lands on them. */
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    static struct sigaction handlers[NSIG];
    for (int s = 1; s < NSIG; s++)
        sigaction(s, NULL, &handlers[s]);

    void *core = open_core();
    void (*start)(struct muster_setup *) = (void (*)(struct muster_setup *))dlsym(core, "muster_start");
    start(&(struct muster_setup){
        .abi = MUSTER_ABI,
        .objects = (uintptr_t)muster_objects,
        .shared = (uintptr_t)&muster_shared,
        .getenv = (uintptr_t)getenv,
        .alloc = (uintptr_t)aligned_alloc,
        .free = (uintptr_t)free,
        .exit = (uintptr_t)leave,
        .flush = (uintptr_t)flush_streams,
    });

    for (int s = 1; s < NSIG; s++)
        sigaction(s, &handlers[s], NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    muster_enter = (void (*)(struct muster_call *))dlsym(core, "muster_enter");
}

static void load_and_enter(struct muster_call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    muster_enter(call);
}

void (*_Atomic muster_enter)(struct muster_call *call) = load_and_enter;
