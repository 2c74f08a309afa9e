/* Solves the heat equation on a square plate whose edges are held at zero.
 *
 *     muster run -n 4 examples/c/heat.c [SIZE [STEPS]]
 *
 * Each rank owns a band of rows, and swaps its outermost ones with its neighbours at every step. The plate starts as
 * one sine wave, which the scheme shrinks by a known factor a step, so the result can be checked at every point.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const double pi = 3.14159265358979323846;

/* The diffusivity times the time step over the square of the spacing. The scheme is stable up to 0.25. */
static const double rate = 0.2;

/* A rank's rows, framed by its neighbours' rows and the cold edge. */
struct band {
    int n, top, rows;
    int up, down; /* the neighbours' ranks */
    double *now, *next;
};

static double *row(const struct band *b, double *points, int i) { return points + (size_t)i * (b->n + 2); }

static double initial(const struct band *b, int i, int j) {
    double angle = pi / (b->n + 1);
    return sin(angle * (b->top + i)) * sin(angle * j);
}

static struct band new_band(int n, int rank, int size) {
    struct band b = {.n = n, .top = (int)((long)n * rank / size)};
    b.rows = (int)((long)n * (rank + 1) / size) - b.top;
    b.up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    b.down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    b.now = calloc((size_t)(b.rows + 2) * (n + 2), sizeof *b.now);
    b.next = calloc((size_t)(b.rows + 2) * (n + 2), sizeof *b.next);
    if (!b.now || !b.next) {
        fprintf(stderr, "heat: rank %d has no memory for %d rows; choose a smaller SIZE\n", rank, b.rows);
        exit(MPI_Abort(MPI_COMM_WORLD, 1));
    }
    for (int i = 1; i <= b.rows; i++)
        for (int j = 1; j <= n; j++)
            row(&b, b.now, i)[j] = initial(&b, i, j);
    return b;
}

static void update(const struct band *b, int i) {
    const double *above = row(b, b->now, i - 1), *here = row(b, b->now, i), *below = row(b, b->now, i + 1);
    double *out = row(b, b->next, i);
    for (int j = 1; j <= b->n; j++)
        out[j] = here[j] + rate * (above[j] + below[j] + here[j - 1] + here[j + 1] - 4 * here[j]);
}

/* Advances the band, computing its inner rows while the outer ones travel. */
static void step(struct band *b) {
    MPI_Request halo[4];
    MPI_Irecv(row(b, b->now, 0) + 1, b->n, MPI_DOUBLE, b->up, 0, MPI_COMM_WORLD, &halo[0]);
    MPI_Irecv(row(b, b->now, b->rows + 1) + 1, b->n, MPI_DOUBLE, b->down, 0, MPI_COMM_WORLD, &halo[1]);
    MPI_Isend(row(b, b->now, 1) + 1, b->n, MPI_DOUBLE, b->up, 0, MPI_COMM_WORLD, &halo[2]);
    MPI_Isend(row(b, b->now, b->rows) + 1, b->n, MPI_DOUBLE, b->down, 0, MPI_COMM_WORLD, &halo[3]);
    for (int i = 2; i < b->rows; i++)
        update(b, i);
    MPI_Waitall(4, halo, MPI_STATUSES_IGNORE);
    update(b, 1);
    update(b, b->rows);
    double *done = b->next;
    b->next = b->now;
    b->now = done;
}

/* Returns whether the plate is as the exact solution says. Rank 0 reports. */
static int check(const struct band *b, int steps, int rank) {
    double decay = pow(1 - 4 * rate * (1 - cos(pi / (b->n + 1))), steps), peak = 0;
    long wrong = 0;
    for (int i = 1; i <= b->rows; i++) {
        for (int j = 1; j <= b->n; j++) {
            double t = row(b, b->now, i)[j];
            peak = fmax(peak, t);
            wrong += !(fabs(t - decay * initial(b, i, j)) <= 1e-9); /* a NaN is wrong too */
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0 && wrong)
        fprintf(stderr, "heat: %ld points are off the exact solution\n", wrong);
    else if (rank == 0)
        printf("heat: %dx%d points, %d steps, peak %.9f: ok\n", b->n, b->n, steps, peak);
    return !wrong;
}

/* Returns the number in a text, or -1. */
static int number(const char *text) {
    char *end;
    long n = strtol(text, &end, 10);
    return end == text || *end || n < 0 || n > 1000000000 ? -1 : (int)n;
}

int main(int argc, char **argv) {
    int rank, size, status = 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = argc > 1 ? number(argv[1]) : 256, steps = argc > 2 ? number(argv[2]) : 500;
    if (argc <= 3 && n >= size && steps >= 0) {
        struct band b = new_band(n, rank, size);
        for (int i = 0; i < steps; i++)
            step(&b);
        status = !check(&b, steps, rank);
        free(b.now);
        free(b.next);
    } else if (rank == 0) {
        fprintf(stderr, "usage: heat [SIZE [STEPS]], where SIZE is at least the number of ranks, %d\n", size);
    }
    MPI_Finalize();
    return status;
}
