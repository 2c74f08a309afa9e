/* Says whose MPI library it runs on, by asking it and by what the kernel has mapped.
 *
 *   whose           each rank prints "muster" or "other", and then every file of another MPI that is loaded
 *   whose universe  also prints MPI_UNIVERSE_SIZE
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { LINE = 4400 };

/* Prints the MPIs' files that are mapped from another folder than muster's core. */
static void print_other_files(void) {
    char line[LINE], ours[LINE] = "", last[LINE] = "";
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) {
        printf(" unknown");
        return;
    }
    while (fgets(line, sizeof line, maps)) {
        const char *path = strchr(line, '/'), *core = strstr(line, "/libmuster.so");
        if (core)
            snprintf(ours, sizeof ours, "%.*s", (int)(core + 1 - path), path);
    }
    for (rewind(maps); fgets(line, sizeof line, maps);) {
        line[strcspn(line, "\n")] = 0;
        const char *path = strchr(line, '/');
        if (!path || (*ours && strncmp(path, ours, strlen(ours)) == 0) || strcmp(path, last) == 0)
            continue;
        if (strstr(path, "/libmpi") || strstr(path, "/libopen-pal") || strstr(path, "/libpmix"))
            printf(" %s", path);
        snprintf(last, sizeof last, "%s", path);
    }
    fclose(maps);
}

int main(int argc, char **argv) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    const char *mode = argc > 1 ? argv[1] : "";
    int length, rank, size, one = 1, *universe, found;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Get_library_version(version, &length);
    /* MPICH names its prefix, which may have any word in it. */
    printf("%d of %d: %s", rank, size, strstr(version, "muster") && !strstr(version, "MPICH") ? "muster" : "other");
    print_other_files();
    if (strcmp(mode, "universe") == 0) {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
        printf(" in %d", found ? *universe : 0);
    }
    printf("\n");
    return MPI_Finalize();
}
