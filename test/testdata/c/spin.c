/* spin THREADS SECONDS [MIB]: threads share so much CPU time among them, after the first has touched some memory. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static double seconds;

static void *spin(void *unused) {
    struct timespec used = {0};
    while ((double)used.tv_sec + (double)used.tv_nsec / 1e9 < seconds)
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return unused;
}

int main(int argc, char **argv) {
    static volatile char *memory;
    size_t bytes = argc > 3 ? strtoul(argv[3], NULL, 10) << 20 : 0;
    memory = malloc(bytes + 1);
    for (size_t i = 0; i < bytes; i += 4096)
        memory[i] = 1;
    seconds = strtod(argv[2], NULL) + (double)clock() / CLOCKS_PER_SEC;
    for (long n = strtol(argv[1], NULL, 10); n > 1; n--) {
        pthread_t thread;
        pthread_create(&thread, NULL, spin, NULL);
    }
    spin(NULL);
    return 0;
}
