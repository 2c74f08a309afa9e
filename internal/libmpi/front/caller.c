/* Finds the program's own call behind one that comes through the Fortran bindings or mpi4py. */
#define _GNU_SOURCE
#include "guest.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

_Thread_local __attribute__((tls_model("initial-exec"))) const void *muster_fortran_caller;

/* A stretch of code in the executable or a library. */
struct code {
    uintptr_t start, size, base;
    bool python; /* it is mpi4py */
};

static int find_code(struct dl_phdr_info *object, size_t size, void *wanted) {
    (void)size;
    struct code *code = wanted;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || code->start - start >= segment->p_memsz)
            continue;
        *code = (struct code){start, segment->p_memsz, object->dlpi_addr, strstr(object->dlpi_name, "/mpi4py/MPI.")};
        return 1;
    }
    return 0;
}

/* look_up returns a size of 0 for code that has been made at run time. */
static struct code look_up(uintptr_t address) {
    struct code code = {.start = address};
    dl_iterate_phdr(find_code, &code);
    return code;
}

/* in_python remembers the code that has called, since asking the loader takes a lock. */
static bool in_python(uintptr_t address) {
    static struct code seen[64];
    static int count;
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0, n = __atomic_load_n(&count, __ATOMIC_ACQUIRE); i < n; i++)
        if (address - seen[i].start < seen[i].size)
            return seen[i].python;
    struct code code = look_up(address);
    pthread_mutex_lock(&adding);
    if (code.size && count < (int)(sizeof seen / sizeof *seen)) {
        seen[count] = code;
        __atomic_store_n(&count, count + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&adding);
    return code.python;
}

uintptr_t muster_caller(const void *return_address) {
    if (muster_fortran_caller)
        return (uintptr_t)muster_fortran_caller;
    uintptr_t line = in_python((uintptr_t)return_address) ? muster_python_line() : 0;
    return line ? line : (uintptr_t)return_address;
}

uintptr_t muster_base(uintptr_t address) { return look_up(address).base; }
