/* The calls that need no peer, and are too quick to be worth a call into Go. A quick_ function leaves
 * whatever is unusual or wrong to the core. */
#define _POSIX_C_SOURCE 200809L
#include "front.h"

#include <limits.h>
#include <string.h>
#include <time.h>

/* What Fortran passes to ignore a status. */
static MPI_Status ignored[4];
MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&ignored[0], *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&ignored[1];
MPI_F08_status *MPI_F08_STATUS_IGNORE = &ignored[2], *MPI_F08_STATUSES_IGNORE = &ignored[3];

static bool store(int *where, int64_t value) {
    if (!where || value > INT_MAX)
        return false;
    *where = (int)value;
    return true;
}

bool quick_Initialized(int *flag) { return store(flag, __atomic_load_n(&muster_shared.initialized, __ATOMIC_ACQUIRE)); }
bool quick_Finalized(int *flag) { return store(flag, __atomic_load_n(&muster_shared.finalized, __ATOMIC_ACQUIRE)); }

bool quick_Get_version(int *version, int *subversion) {
    return store(version, MPI_VERSION) && store(subversion, MPI_SUBVERSION);
}

bool quick_Get_library_version(char *version, int *resultlen) {
    static const char ours[] = MUSTER_LIBRARY_VERSION;
    _Static_assert(sizeof ours <= MPI_MAX_LIBRARY_VERSION_STRING, "it must fit");
    if (!version)
        return false;
    memcpy(version, ours, sizeof ours);
    return store(resultlen, sizeof ours - 1);
}

bool quick_Comm_rank(MPI_Comm comm, int *rank) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(comm), MUSTER_COMM_FACT);
    return fact && store(rank, fact->rank);
}

bool quick_Comm_size(MPI_Comm comm, int *size) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(comm), MUSTER_COMM_FACT);
    return fact && store(size, fact->size);
}

bool quick_Type_size(MPI_Datatype datatype, int *size) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(datatype), MUSTER_TYPE_FACT);
    return fact && store(size, fact->size);
}

bool quick_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count) {
    const struct muster_fact *fact = muster_fact(MUSTER_WORD(datatype), MUSTER_TYPE_FACT);
    if (!fact || fact->size == 0 || !status || status == MPI_STATUS_IGNORE)
        return false;
    uint64_t hidden;
    memcpy(&hidden, (const char *)status + MUSTER_STATUS_HIDDEN, sizeof hidden);
    int64_t bytes = (int64_t)(hidden >> 1);
    return bytes % fact->size == 0 && store(count, bytes / fact->size);
}

bool quick_Get_address(const void *location, MPI_Aint *address) {
    if (address)
        *address = (MPI_Aint)location;
    return address;
}

MPI_Aint local_Aint_add(MPI_Aint base, MPI_Aint disp) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp); }
MPI_Aint local_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2); }

static double seconds(struct timespec t) { return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec; }

double local_Wtime(void) {
    if (__atomic_load_n(&muster_shared.clock_unread, __ATOMIC_RELAXED))
        __atomic_store_n(&muster_shared.clock_unread, 0, __ATOMIC_RELAXED);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return seconds(now);
}

double local_Wtick(void) {
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return seconds(tick);
}

/* The standard has this do nothing. It is there for a profiler to wrap. */
int local_Pcontrol(int level, ...) {
    (void)level;
    return MPI_SUCCESS;
}

int local_Query_cuda_support(void) { return 0; }
int local_Query_rocm_support(void) { return 0; }
int local_Query_hip_support(void) { return 0; }
int local_Query_ze_support(void) { return 0; }
