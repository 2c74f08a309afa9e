/* A rank that touches 96 MiB, and whose six threads then compute for 200 ms each, all on one CPU. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <time.h>

enum { threads = 6, page = 4096, work_ns = 200 * 1000 * 1000 };

static volatile char memory[96 << 20];

static void *work(void *unused) {
    struct timespec ran = {0};
    while (ran.tv_sec == 0 && ran.tv_nsec < work_ns)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
    return unused;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one))
        return 1;
    for (size_t i = 0; i < sizeof memory; i += page)
        memory[i] = 1;
    pthread_t workers[threads];
    for (int i = 0; i < threads; i++)
        if (pthread_create(&workers[i], NULL, work, NULL))
            return 1;
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);
    return 0;
}
