/* The peers' own functions: none promises a GPU, and those that are standard calls under an early name work.
 * Ranks: 2. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* No peer has all of the names, so a program cannot be linked with them. */
static void *find(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    check_at(address != NULL, name, __FILE__, __LINE__);
    return address;
}

#define SUPPORTS(kind) ((int (*)(void))find("MPIX_Query_" #kind "_support"))()

int main(void) {
    CHECK(!SUPPORTS(cuda)); /* some programs ask before MPI_Init */
    begin(MPI_THREAD_SINGLE);
    CHECK(!SUPPORTS(rocm) && !SUPPORTS(hip) && !SUPPORTS(ze));
    for (int kind = 0; kind < 3; kind++) {
        int supported = 1;
        ((int (*)(int, int *))find("MPIX_GPU_query_support"))(kind, &supported);
        CHECK(supported == 0);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
    int sum = 0;
    MPI_Request request;
    MPIX_Allreduce_init(&ranks, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(sum == ranks * ranks);
#endif
#ifdef MPICH
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Grequest_start(NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(MPIX_Comm_revoke(MPI_COMM_WORLD) == MPI_SUCCESS); /* which MPI_Finalize must survive */
#endif
    return end();
}
