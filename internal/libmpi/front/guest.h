/* What the files share that keep the Go core from showing in the program's process. */
#pragma once

#include "front.h"

#include <sched.h>

#pragma GCC visibility push(hidden)

/* call.c */

/* muster_call_out is how the core calls any C function. It takes six arguments. */
uintptr_t muster_call_out(uintptr_t function, const uintptr_t *args);
void muster_note_fork(void);
/* muster_programs_thread reports whether this thread has called MPI, and so is none of Go's. */
bool muster_programs_thread(void);
/* muster_current_call returns the call whose Go code has called out, or NULL. */
const struct muster_call *muster_current_call(void);

/* caller.c */

/* muster_base returns what the loader has added to the addresses of the binary at an address. */
uintptr_t muster_base(uintptr_t address);

/* python.c */

/* muster_python_line returns the word for the line that this thread is at, or 0. */
uintptr_t muster_python_line(void);

/* load.c */

extern void (*muster_enter)(struct muster_call *call);
/* muster_attach readies this thread for muster_enter. The first one loads the core. */
void muster_attach(void);
_Noreturn void muster_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* surroundings.c */

enum { MUSTER_MAX_CPUS = 16384 };

typedef struct {
    cpu_set_t part[MUSTER_MAX_CPUS / CPU_SETSIZE];
} muster_cpus;

/* muster_check_room ends the process if its limits are too low for Go. */
void muster_check_room(void);
/* muster_hide_variables hides those that Go obeys, or shows them again. */
void muster_hide_variables(bool hide);
/* muster_add_ranks_cpus adds those that the rank had before OpenMP bound this thread. */
void muster_add_ranks_cpus(muster_cpus *cpus);

/* frames.c */

struct muster_frame {
    uintptr_t return_address, sp, fp;
};

/* muster_frames returns how many of this thread's it has stored. Without libgcc_s that is none. */
uintptr_t muster_frames(struct muster_frame *frames, uintptr_t room);

/* valgrind.c */

void muster_quiet_valgrind(void);

/* unwind.c */

/* The registers of the function that has entered the core, which is all that an unwinder needs to go on from there. */
struct muster_origin {
    const void *sp, *pc, *fp;
};

#define MUSTER_HERE \
    { __builtin_dwarf_cfa(), __builtin_return_address(0), *(void **)__builtin_frame_address(0) }

/* muster_as_if_from returns with(function, args). Meanwhile a backtrace leaves out Go's frames, at which it would end,
 * and goes on at the origin. */
uintptr_t muster_as_if_from(uintptr_t function, const uintptr_t *args, uintptr_t (*with)(uintptr_t, const uintptr_t *),
                            const struct muster_origin *origin);

#pragma GCC visibility pop
