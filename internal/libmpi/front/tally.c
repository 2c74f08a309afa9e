/* The twin of package tally's timer.go. */
#define _POSIX_C_SOURCE 200809L
#include "tally.h"

#include <time.h>

struct timer {
    const void *caller; /* NULL unless it runs */
    uint64_t since;
    uint32_t line, track;
    bool resumed; /* the call has been counted, before a callback */
};

static _Thread_local __attribute__((tls_model("initial-exec"))) struct timer timer;

static inline uint64_t now(const struct muster_sheet *sheet) {
    if (!sheet->preamble.counter) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
    }
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static __attribute__((noinline)) uint32_t learn(uintptr_t caller, int function) {
    const uintptr_t words[] = {caller, (uintptr_t)function, (uintptr_t)muster_timed[function]};
    return (uint32_t)muster_call(MUSTER_LEARN, words, NULL);
}

static inline uint32_t line_of(const struct muster_books *books, uintptr_t caller, int function) {
    for (uint64_t i = caller * MUSTER_INDEX_HASH >> (64 - MUSTER_INDEX_BITS);; i++) {
        const struct muster_known *known = &books->index[i % (1 << MUSTER_INDEX_BITS)];
        uintptr_t found = __atomic_load_n(&known->caller, __ATOMIC_ACQUIRE);
        if (found == caller && known->function == (uintptr_t)function)
            return known->line;
        if (!found)
            return learn(caller, function);
    }
}

static inline void start(struct muster_sheet *sheet, uint32_t line, bool resumed) {
    uint32_t i = 0;
    for (uint32_t none = 0; i < MUSTER_NUM_TRACKS; i++, none = 0)
        if (!__atomic_load_n(&sheet->tracks[i].line, __ATOMIC_RELAXED) &&
            __atomic_compare_exchange_n(&sheet->tracks[i].line, &none, line + 1, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            break;
    timer.line = line;
    timer.track = i;
    timer.resumed = resumed;
    timer.since = now(sheet);
    if (i < MUSTER_NUM_TRACKS)
        sheet->tracks[i].since = timer.since;
}

bool muster_begin(int function, const void *caller) {
    if (function < 0 || !muster_timed[function][0])
        return false;
    if (timer.caller)
        return timer.caller == caller; /* the fast path has left the call to the core */
    const struct muster_books *books = muster_books();
    timer.caller = caller;
    start(books->sheet, line_of(books, muster_caller(caller), function), false);
    return true;
}

static void add_shared(struct muster_sums *sums, uint64_t count, uint64_t ticks, uint64_t bytes) {
    __atomic_fetch_add(&sums->count, count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sums->ticks, ticks, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sums->bytes, bytes, __ATOMIC_RELAXED);
    uint64_t old = __atomic_load_n(&sums->longest, __ATOMIC_RELAXED);
    while (old < ticks &&
           !__atomic_compare_exchange_n(&sums->longest, &old, ticks, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static void add_event(const struct muster_books *books, struct muster_event event) {
    const uint64_t number = __atomic_fetch_add(&books->sheet->events_seen, 1, __ATOMIC_RELAXED),
                   half = books->events_len / 2;
    books->events[number < books->events_len ? number : half + number % half] = event;
}

void muster_end(int64_t bytes) {
    const struct muster_books *books = muster_books();
    if (!timer.caller || !books) /* a callback may have forked */
        return;
    struct muster_sheet *sheet = books->sheet;
    const uint64_t end = now(sheet), ticks = end > timer.since ? end - timer.since : 0;
    if (timer.track == 0) {
        struct muster_sums *own = &sheet->lines[timer.line].own;
        own->count += !timer.resumed;
        own->ticks += ticks;
        own->bytes += (uint64_t)bytes;
        own->longest = ticks > own->longest ? ticks : own->longest;
    } else {
        add_shared(&sheet->lines[timer.line].shared, !timer.resumed, ticks, (uint64_t)bytes);
    }
    if (timer.track < MUSTER_NUM_TRACKS) {
        if (books->events_len)
            add_event(books, (struct muster_event){timer.since, ticks, (uint64_t)bytes, timer.line,
                                                   (uint16_t)timer.track, timer.resumed});
        struct muster_track *track = &sheet->tracks[timer.track];
        track->since = timer.since + ticks;
        track->ticks += ticks;
        __atomic_store_n(&track->line, 0, __ATOMIC_RELEASE);
    }
    timer.caller = NULL;
}

uintptr_t muster_invoke_untimed(uintptr_t (*invoke)(uintptr_t, const uintptr_t *), struct muster_call *call) {
    const struct timer paused = timer;
    muster_end(0);
    uintptr_t result = invoke(call->callback, call->callback_args);
    if (call->ticket && paused.caller && muster_books()) { /* after an error handler, nothing is left to time */
        timer.caller = paused.caller;
        start(muster_books()->sheet, paused.line, true);
    }
    return result;
}

int64_t muster_accessed(int64_t bytes, int rank, MPI_Win win, bool taken) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(win), MUSTER_WIN_FACT);
    if (fact) {
        struct muster_peer *peer = muster_peer(((const struct muster_access *)fact->route)->targets[rank].process);
        muster_count(taken ? &peer->taken : &peer->given, bytes);
    }
    return bytes;
}
