/* Times the program's calls for --profile, in the books that package tally describes. Nothing here is called unless the
 * core has lent those. */
#pragma once

#include "front.h"

#include <string.h>

#pragma GCC visibility push(hidden)

enum { MUSTER_NAME_ROOM = 48 };

/* muster_timed has the name of each function by its number, or an empty one if that is not timed. */
extern const char muster_timed[][MUSTER_NAME_ROOM];

/* muster_begin starts this thread's timer, and reports whether that now runs for this call. It does not for a call
 * inside another. */
bool muster_begin(int function, const void *caller);

/* muster_end counts the call. */
void muster_end(int64_t bytes);

/* muster_invoke_untimed calls a callback of the program's, which may call MPI itself, or never return. */
uintptr_t muster_invoke_untimed(uintptr_t (*invoke)(uintptr_t, const uintptr_t *), struct muster_call *call);

static inline struct muster_books *muster_books(void) { return (struct muster_books *)muster_shared.books; }

/* Books.Peer. */
static inline struct muster_peer *muster_peer(int32_t process) {
    const struct muster_books *books = muster_books();
    return &books->peers[(uintptr_t)process < books->peers_len ? (uintptr_t)process : books->peers_len - 1];
}

/* The rest is for a call that the fast path has done. */

/* Context.countSend, under the lock of the lanes. */
static inline void muster_sent(int32_t process, uint32_t bytes) {
    struct muster_volume *sent = &muster_peer(process)->sent;
    sent->messages++;
    sent->bytes += bytes;
}

/* Volume.Add. */
static inline void muster_count(struct muster_volume *volume, int64_t bytes) {
    __atomic_fetch_add(&volume->messages, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&volume->bytes, (uint64_t)bytes, __ATOMIC_RELAXED);
}

static inline int64_t muster_bytes(int count, MPI_Datatype type) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(type), MUSTER_TYPE_FACT);
    return fact ? count * fact->size : 0;
}

static inline int64_t muster_received(const MPI_Status *status) {
    uint64_t hidden;
    memcpy(&hidden, (const char *)status + MUSTER_STATUS_HIDDEN, sizeof hidden);
    return (int64_t)(hidden >> 1);
}

/* Win.CountAccess. It returns the bytes. */
int64_t muster_accessed(int64_t bytes, int rank, MPI_Win win, bool taken);

#pragma GCC visibility pop
