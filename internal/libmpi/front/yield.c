/* How the fast path waits where ranks outnumber the CPUs. After a switch of process all code is cold, and the way
 * through the core would double a short collective's time. */
#define _POSIX_C_SOURCE 200809L
#include "lanes.h"

#include <sched.h>
#include <time.h>

enum { TURNS = 8 }; /* in one call, during which nothing else of this rank's moves */

static int64_t nanoseconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (int64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

bool muster_yield(struct muster_lanes *lanes, int *turns) {
    if (!lanes->slow_yield || lanes->yielded_slowly || ++*turns > TURNS)
        return false;
    int64_t start = nanoseconds();
    sched_yield();
    lanes->yielded_slowly = nanoseconds() - start >= lanes->slow_yield;
    return true;
}
