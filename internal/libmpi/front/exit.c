/* A process that has used a session leaves its job only as it ends. One that is checked has its last say. */
#define _GNU_SOURCE
#include "front.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* fail runs when all other destructors have, such as the one that writes Fortran's files. */
static void fail(int status, void *unused) {
    (void)unused;
    if (status == 0) {
        (void)fflush(NULL);
        _exit(1);
    }
}

/* A destructor runs after the program's own exit handlers, which may still call MPI. A forked child is no rank. */
__attribute__((destructor)) static void leave_job(void) {
    if (__atomic_load_n(&muster_shared.staying, __ATOMIC_ACQUIRE) == getpid() && muster_call(MUSTER_EXIT, 0, 0) &&
        on_exit(fail, NULL) != 0)
        fail(0, NULL);
}
