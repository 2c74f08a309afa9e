/* Compares FFTW's distributed transforms with its serial one, and prints a checksum of the result's bits. */
#include "../mpi/check.h"
#include <complex.h>
#include <fftw3-mpi.h>
#include <stdint.h>

/* No side divides evenly among three or four ranks. */
enum { NX = 22, NY = 14, NZ = 10, PLANE = NY * NZ, ALL = NX * PLANE };

static fftw_complex expected[ALL];

static fftw_complex value(ptrdiff_t i) { return (double)(i * i % 101) + I * (double)(i * 7 % 13); }

static uint64_t transform(int in_place, unsigned effort) {
    ptrdiff_t planes, first, room = fftw_mpi_local_size_3d(NX, NY, NZ, MPI_COMM_WORLD, &planes, &first);
    fftw_complex *in = fftw_alloc_complex(room), *out = in_place ? in : fftw_alloc_complex(room);
    fftw_plan plan = fftw_mpi_plan_dft_3d(NX, NY, NZ, in, out, MPI_COMM_WORLD, FFTW_FORWARD, effort);
    CHECK(plan);
    for (ptrdiff_t i = 0; i < planes * PLANE; i++)
        in[i] = value(first * PLANE + i);
    fftw_execute(plan);
    uint64_t sum = 0, bits[2];
    for (ptrdiff_t i = 0; i < planes * PLANE; i++) {
        CHECK(cabs(out[i] - expected[first * PLANE + i]) < 1e-8);
        memcpy(bits, &out[i], sizeof bits);
        sum = 31 * sum + (bits[0] ^ bits[1]);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    fftw_destroy_plan(plan);
    if (!in_place)
        fftw_free(out);
    fftw_free(in);
    return sum;
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    fftw_mpi_init();
    fftw_plan serial = fftw_plan_dft_3d(NX, NY, NZ, expected, expected, FFTW_FORWARD, FFTW_ESTIMATE);
    for (int i = 0; i < ALL; i++)
        expected[i] = value(i);
    fftw_execute(serial);
    fftw_destroy_plan(serial);

    uint64_t sum = transform(0, FFTW_ESTIMATE);
    sum += transform(1, FFTW_ESTIMATE);
    /* This tries each of FFTW's ways to transpose. Which one wins, and so the rounding, varies from run to run. */
    transform(0, FFTW_MEASURE);
    if (rank == 0)
        printf("checksum %016llx\n", (unsigned long long)sum);
    fftw_mpi_cleanup();
    return end();
}
