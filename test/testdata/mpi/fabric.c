/* What goes wrong over libfabric unless the library takes care. The arguments name the cases. */
#define _GNU_SOURCE
#include "check.h"
#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define MIB (1 << 20)

static int all_are(const char *b, size_t size, char value) { return b[0] == value && memcmp(b, b + 1, size - 1) == 0; }

static void shift(char *src, char *dst, int size, int places, int round) {
    int from = (rank + ranks - places) % ranks;
    memset(src, 1 + rank + 8 * round, size);
    memset(dst, 0, size);
    MPI_Sendrecv(src, size, MPI_BYTE, (rank + places) % ranks, 0, dst, size, MPI_BYTE, from, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(all_are(dst, size, 1 + from + 8 * round));
}

/* Each pair passes messages that are injected, copied and read. */
static void exchange(void) {
    static char src[MIB], dst[MIB];
    for (int places = 1; places < ranks; places++)
        for (int size = 4, round = 0; size <= MIB; size *= 64)
            shift(src, dst, size, places, round++);
}

/* The same addresses have other pages in each round, by each of the ways to that. */
static void remap(void) {
    const int both = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *b = mmap(NULL, 2 * MIB, both, flags, -1, 0);
    for (int round = 0; round < 6; round++) {
        shift(b, b + MIB, MIB, 1, round);
        if (round % 2)
            CHECK(madvise(b, 2 * MIB, MADV_DONTNEED) == 0);
        else
            CHECK(mmap(b, 2 * MIB, both, flags | MAP_FIXED, -1, 0) == b);
    }
    munmap(b, 2 * MIB);
    for (int round = 0; round < 4; round++) {
        b = malloc(64 * MIB); /* which is always a mapping of its own */
        shift(b, b + MIB, MIB, 1, round);
        free(b);
    }
    for (int round = 0; round < 4; round += 2) {
        MPI_Alloc_mem(64 * MIB, MPI_INFO_NULL, &b);
        shift(b, b + MIB, MIB, 1, round);
        shift(b, b + MIB, MIB, 1, round + 1);
        MPI_Free_mem(b);
    }
}

static int is_stopped(int pid) {
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *f = fopen(path, "r");
    CHECK(f && fgets(line, sizeof line, f));
    fclose(f);
    return strstr(line, ") T ") != NULL;
}

/* Rank 0 puts and gets, while the last rank computes or, with an adapter, does not run at all. */
static void unaided(int stops) {
    static char theirs[MIB], ours[MIB];
    int target = ranks - 1, pid = getpid();
    MPI_Win w;
    MPI_Bcast(&pid, 1, MPI_INT, target, WORLD);
    memset(theirs, 1, MIB);
    MPI_Win_create(theirs, MIB, 1, MPI_INFO_NULL, WORLD, &w);
    MPI_Win_lock_all(0, w);
    if (rank == 0) { /* connecting takes the target's help */
        MPI_Get(ours, 1, MPI_BYTE, target, 0, 1, MPI_BYTE, w);
        MPI_Win_flush(target, w);
    }
    MPI_Barrier(WORLD);
    if (rank == target) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        if (stops)
            raise(SIGSTOP);
        while (*(volatile char *)theirs != 3) {
        }
        CHECK(all_are(theirs + 1, MIB - 1, 2));
    } else if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, target, 1, WORLD, MPI_STATUS_IGNORE);
        while (stops && !is_stopped(pid))
            usleep(1000);
        MPI_Get(ours, MIB, MPI_BYTE, target, 0, MIB, MPI_BYTE, w);
        MPI_Win_flush(target, w);
        CHECK(all_are(ours, MIB, 1));
        memset(ours, 2, MIB);
        MPI_Put(ours, MIB, MPI_BYTE, target, 0, MIB, MPI_BYTE, w);
        MPI_Win_flush(target, w);
        MPI_Put("\3", 1, MPI_BYTE, target, 0, 1, MPI_BYTE, w);
        MPI_Win_flush(target, w);
        CHECK(!stops || (is_stopped(pid) && kill(pid, SIGCONT) == 0));
    }
    MPI_Win_unlock_all(w);
    MPI_Win_free(&w);
}

static void computing(void) { unaided(0); }
static void stopped(void) { unaided(1); }

static long pinned_kib(void) {
    char line[256];
    long kib = -1;
    FILE *f = fopen("/proc/self/status", "r");
    while (f && fgets(line, sizeof line, f))
        if (strncmp(line, "VmPin:", 6) == 0)
            kib = strtol(line + 6, NULL, 10);
    CHECK(kib >= 0 && fclose(f) == 0);
    return kib;
}

/* A message may be longer than `ulimit -l`, and neither it nor a window stays pinned. */
static void unpinned(void) {
    const int size = 40 * MIB;
    char *b = malloc(2 * (size_t)size);
    MPI_Win w;
    exchange();
    long before = pinned_kib();
    shift(b, b + size, size, 1, 0);
    shift(b, b + size, 4 * MIB, 1, 1);
    MPI_Win_create(b, 4 * MIB, 1, MPI_INFO_NULL, WORLD, &w);
    CHECK(pinned_kib() >= before + 4096);
    MPI_Win_free(&w);
    CHECK(pinned_kib() < before + 4096);
    free(b);
}

/* Memory from MPI_Alloc_mem stays registered. */
static void kept(void) {
    char *b;
    MPI_Alloc_mem(2 * MIB, MPI_INFO_NULL, &b);
    shift(b, b + MIB, 4, 1, 0);
    long before = pinned_kib();
    shift(b, b + MIB, MIB, 1, 1);
    CHECK(pinned_kib() >= before + 2048);
    MPI_Free_mem(b);
}

static int descriptors(void) {
    int n = 0;
    DIR *d = opendir("/proc/self/fd");
    while (d && readdir(d))
        n++;
    CHECK(d && closedir(d) == 0);
    return n;
}

/* Over tcp each connection is a descriptor. The others send nothing until rank 0 has spoken to them. */
static void lazy(void) {
    for (int peer = 1; peer < ranks && rank == 0; peer++) {
        int before = descriptors();
        MPI_Ssend(NULL, 0, MPI_BYTE, peer, 2, WORLD);
        CHECK(descriptors() > before);
    }
    if (rank != 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE);
}

/* Ranks say when messages are flowing, and go on until something ends them. */
static void endless(void) {
    exchange();
    FILE *f = fopen(rank == ranks - 1 ? "last.pid" : "/dev/null", "w");
    CHECK(f && fprintf(f, "%d\n", getpid()) > 0 && fclose(f) == 0);
    for (;;)
        exchange();
}

static const int taken[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM, SIGHUP};
static void handler(int signal) { _exit(100 + signal); }

static void signals(void) {
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        struct sigaction now;
        CHECK(sigaction(taken[i], NULL, &now) == 0 && now.sa_handler == handler);
    }
    CHECK(!getenv("FI_MR_CACHE_MAX_COUNT")); /* nor has the environment changed */
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"exchange", exchange}, {"remap", remap},       {"computing", computing},
                 {"stopped", stopped},   {"unpinned", unpinned}, {"lazy", lazy},
                 {"endless", endless},   {"signals", signals},   {"kept", kept}};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        if (argc > 1 && strcmp(argv[1], "signals") == 0)
            signal(taken[i], handler);
    begin(MPI_THREAD_SINGLE);
    for (int arg = 1; arg < argc; arg++) {
        size_t i = 0;
        while (strcmp(argv[arg], cases[i].name) != 0)
            CHECK(++i < sizeof cases / sizeof *cases);
        cases[i].run();
    }
    MPI_Barrier(WORLD);
    return end();
}
