/* What the Go side needs from C. */
#ifndef MUSTER_BRIDGE_H
#define MUSTER_BRIDGE_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

static inline uintptr_t comm_world(void) { return (uintptr_t)MPI_COMM_WORLD; }
static inline uintptr_t type_int(void) { return (uintptr_t)MPI_INT; }
static inline uintptr_t type_double(void) { return (uintptr_t)MPI_DOUBLE; }
static inline uintptr_t op_sum(void) { return (uintptr_t)MPI_SUM; }

/* Go's exit does not do this. A failure has nobody to tell. */
static inline void flush_stdio(void) { (void)fflush(NULL); }

static inline void call_op(MPI_User_function *function, void *in, void *inout, int count, uintptr_t type) {
    MPI_Datatype handle = (MPI_Datatype)type;
    function(in, inout, &count, &handle);
}

#endif
