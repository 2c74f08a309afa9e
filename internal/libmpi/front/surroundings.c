/* What Go takes from the process as it starts: room, variables and CPUs. */
#define _GNU_SOURCE
#include "guest.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

static char **first_environment; /* the one after argv, which Go reads whatever setenv has done since */
static muster_cpus first_cpus;

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void note_start(int argc, char **argv) {
    first_environment = argv + argc + 1;
    (void)sched_getaffinity(0, sizeof first_cpus, first_cpus.part); /* without it the set stays empty */
}

static void check_limit(int resource, int protection, size_t mebibytes, const char *what, char flag) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    void *room = mmap(NULL, mebibytes << 20, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        muster_fail("muster's library reserves %zu MiB of %s, and `ulimit -%c %llu` leaves less; raise that limit",
                    mebibytes, what, flag, (unsigned long long)limit.rlim_cur >> 10);
    munmap(room, mebibytes << 20);
}

/* After MPI_Init, Go has reserved 1,340 MiB, of which 120 may be written. Its heap and its threads need room to grow.
 */
void muster_check_room(void) {
    check_limit(RLIMIT_AS, PROT_NONE, 1536, "address space", 'v');
    check_limit(RLIMIT_DATA, PROT_READ | PROT_WRITE, 192, "data segment", 'd');
}

/* Those variables are meant for some Go program, and a malformed one is fatal. */
void muster_hide_variables(bool hide) {
    static const char *const names[] = {"GODEBUG=", "GOGC=", "GOMAXPROCS=", "GOMEMLIMIT=", "GOTRACEBACK="};
    enum { COUNT = sizeof names / sizeof *names };
    static char stand_ins[COUNT][16], *hidden[COUNT];
    for (int i = 0; i < COUNT; i++) {
        memcpy(stand_ins[i], names[i], strlen(names[i]) + 1);
        for (char **entry = first_environment; *entry; entry++) {
            if (hide && strncmp(*entry, names[i], strlen(names[i])) == 0) {
                hidden[i] = *entry;
                *entry = stand_ins[i];
                break; /* Go too takes the first */
            }
            if (!hide && *entry == stand_ins[i])
                *entry = hidden[i];
        }
    }
}

void muster_add_ranks_cpus(muster_cpus *cpus) {
    CPU_OR_S(sizeof *cpus, cpus->part, cpus->part, first_cpus.part);
    /* GNU's OpenMP binds in its own constructor, which may have run before ours. Asking LLVM's would start it. */
    if (!getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") && !getenv("GOMP_CPU_AFFINITY"))
        return;
    int (*places)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "omp_get_num_places");
    int (*size)(int) = (int (*)(int))dlsym(RTLD_DEFAULT, "omp_get_place_num_procs");
    void (*members)(int, int *) = (void (*)(int, int *))dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids");
    if (!places || !size || !members || dlsym(RTLD_DEFAULT, "__kmpc_fork_call"))
        return;
    static int ids[MUSTER_MAX_CPUS];
    for (int place = 0; place < places() && size(place) <= MUSTER_MAX_CPUS; place++) {
        members(place, ids);
        for (int i = 0; i < size(place); i++)
            CPU_SET_S(ids[i], sizeof *cpus, cpus->part);
    }
}
