/* The way from a function of the front into the core, and back. */
#define _GNU_SOURCE
#include "guest.h"
#include "tally.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct muster_shared muster_shared;
static bool forked; /* this process is a child of fork, whose parent had loaded the core */

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    bool attached;
    const struct muster_origin *volatile origin; /* of the call that is now running Go code; a signal may look */
    const struct muster_call *call;              /* the latest that has entered Go */
} thread;

/* How far each thread's origin is from its thread pointer. By that, `muster ps --stacks` leaves Go's frames out. */
__attribute__((visibility("default"))) intptr_t muster_origin_offset;

__attribute__((constructor)) static void publish_origin(void) {
#ifdef __x86_64__
    muster_origin_offset = (intptr_t)&thread.origin - (intptr_t)pthread_self();
#elif defined __aarch64__
    muster_origin_offset = (intptr_t)&thread.origin - (intptr_t)__builtin_thread_pointer();
#endif
}

typedef uintptr_t callback(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static uintptr_t invoke(uintptr_t function, const uintptr_t *a) {
    return ((callback *)function)(a[0], a[1], a[2], a[3], a[4], a[5]);
}

static inline void run(struct muster_call *call, const struct muster_origin *origin) {
    for (;;) {
        call->callback = 0;
        thread.call = call;
        thread.origin = origin;
        muster_enter(call);
        thread.origin = NULL;
        if (!call->callback)
            return;
        const intptr_t given = (intptr_t)call->results[1];
        int result =
            (int)(call->tallied ? muster_invoke_untimed(invoke, call) : invoke(call->callback, call->callback_args));
        if (!call->ticket) { /* an error handler, which may have changed the code that the call returns */
            if (given == call->code)
                call->code = (int)call->results[1];
            return;
        }
        call->function = MUSTER_RESUME;
        call->code = result;
    }
}

static void *run_alone(void *call) {
    thread.attached = true;
    run(call, NULL);
    return NULL;
}

/* run_elsewhere is for a signal handler that has interrupted Go code, which cannot be entered twice on one thread.
 * Such a call is nearly always MPI_Abort. */
static void run_elsewhere(struct muster_call *call) {
    pthread_t other;
    if (pthread_create(&other, NULL, run_alone, call) != 0)
        muster_fail("a signal handler has called MPI in the middle of another call");
    pthread_join(other, NULL);
}

void muster_note_fork(void) {
    forked = true;
    thread.attached = false;
    muster_shared.lanes = 0; /* the rings are still the parent's */
    muster_shared.books = 0;
}

/* refuse ends a child of fork. It has none of Go's threads, so it could hang in any call. It does not flush, since
 * its streams hold what the parent will write. */
static _Noreturn void refuse(const void *function) {
    Dl_info info;
    const char *name = dladdr(function, &info) && info.dli_sname ? info.dli_sname : "MPI";
    (void)dprintf(STDERR_FILENO, "mpi: process %d: %s was called in a child of fork, which is not a rank\n", getpid(),
                  name + (name[0] == 'P'));
    _exit(1);
}

intptr_t muster_call(int function, const uintptr_t *words, const void *caller) {
    const struct muster_origin origin = MUSTER_HERE;
    struct muster_call call;
    call.function = function;
    call.code = MPI_SUCCESS;
    call.args = (uintptr_t)words;
    call.caller = (uintptr_t)caller;
    if (__builtin_expect(!thread.attached, false)) {
        if (forked)
            refuse(origin.pc);
        muster_attach();
        thread.attached = true;
    }
    call.bytes = 0;
    call.tallied =
        __builtin_expect(muster_shared.books != 0, false) && !thread.origin && muster_begin(function, caller);
    if (__builtin_expect(thread.origin != NULL, false))
        run_elsewhere(&call);
    else
        run(&call, &origin);
    if (call.tallied)
        muster_end(call.bytes);
    return call.code;
}

/* invoke_outside_go runs below muster_as_if_from, so that at any moment either that or the origin leads to the program.
 */
static uintptr_t invoke_outside_go(uintptr_t function, const uintptr_t *args) {
    const struct muster_origin *origin = thread.origin;
    const struct muster_call *call = thread.call;
    int saved = errno; /* Go itself never touches it */
    thread.origin = NULL;
    uintptr_t result = invoke(function, args);
    thread.call = call;
    thread.origin = origin;
    errno = saved;
    return result;
}

uintptr_t muster_call_out(uintptr_t function, const uintptr_t *args) {
    const struct muster_origin *origin = thread.origin;
    return origin ? muster_as_if_from(function, args, invoke_outside_go, origin) : invoke_outside_go(function, args);
}

const struct muster_call *muster_current_call(void) { return thread.call; }

bool muster_programs_thread(void) { return thread.attached; }
