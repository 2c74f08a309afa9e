/* Collectives that the front repeats. See comm.Script. */
#pragma once

#include "front.h"

#pragma GCC visibility push(hidden)

/* muster_shape is a collective function, and the places of some of its words. A nonblocking one's request is the last
 * before the note. */
struct muster_shape {
    uint16_t function;
    uint8_t send, receive, comm, note;
};

/* muster_replay returns whether it has done the call. If not, it may have left a note for the core. */
bool muster_replay(uintptr_t *words, struct muster_shape shape, const void *caller);

#pragma GCC visibility pop
