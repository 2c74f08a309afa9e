/* A process that has used a session leaves its job only as it ends. */
#define _POSIX_C_SOURCE 200809L
#include "front.h"

#include <unistd.h>

/* A destructor runs after the program's own exit handlers, which may still call MPI. A forked child is no rank. */
__attribute__((destructor)) static void leave_job(void) {
    if (__atomic_load_n(&muster_shared.staying, __ATOMIC_ACQUIRE) == getpid())
        (void)muster_call(MUSTER_EXIT, 0, 0);
}
