/* The auditor behind --libmpi muster. Named in LD_AUDIT, it hears of each library that the loader looks for, and
 * answers with the one of that soname in its own folder. Unlike LD_LIBRARY_PATH that beats an RPATH, and unlike
 * LD_PRELOAD it need not know which MPI, if any, the process will ask for. See rtld-audit(7).
 *
 * It has no hook on symbols, so calls between libraries do not pass through it. */
#define _GNU_SOURCE
#include "bare.h"
#include "tls.h"

#define EXPORT __attribute__((visibility("default")))

static struct text path;     /* our folder, and then the name of a library */
static size_t folder_length; /* with its last slash; 0 if the folder is unknown */
static bool redirected;      /* the library that was last looked for is ours */

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment) {
    (void)argc;
    for (const char *c = variable(environment, "LD_AUDIT="); *c && !folder_length; c++) {
        const char letter[] = {*c, 0};
        if (append(&path, letter), *c == ':')
            path.length = 0;
        else if (after(c, "/libmuster-audit.so"))
            folder_length = path.length;
    }
    tls_start(argv, environment);
}

/* ours returns the path of our library of a name, or NULL. */
static char *ours(const char *name) {
    path.length = folder_length;
    append(&path, name);
    return kernel(SYS_faccessat, AT_FDCWD, (long)path.bytes, F_OK, 0) == 0 ? path.bytes : NULL;
}

/* read_soname returns the soname of an open file, or NULL. */
static const char *read_soname(long fd) {
    static char name[NAME_MAX + 1];
    static Elf64_Phdr segment;
    static Elf64_Dyn entry;
    Elf64_Addr table = 0, offset = 0;
    if (!find_segment(fd, PT_DYNAMIC, 0, &segment))
        return NULL;
    for (size_t at = segment.p_offset; read_at(fd, &entry, sizeof entry, at) && entry.d_tag; at += sizeof entry) {
        if (entry.d_tag == DT_STRTAB)
            table = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_SONAME)
            offset = entry.d_un.d_val;
    }
    if (!offset || !find_segment(fd, PT_LOAD, table, &segment))
        return NULL;
    return read_at(fd, name, NAME_MAX, table - segment.p_vaddr + segment.p_offset + offset) && *name ? name : NULL;
}

/* ours_for_file is for a library that goes by another name than its soname, such as libmpi.so or libmpi.so.40.30.4. */
static char *ours_for_file(const char *file) {
    long fd = open_file(file);
    if (fd < 0)
        return NULL;
    const char *soname = read_soname(fd);
    close_file(fd);
    return soname ? ours(base_name(soname)) : NULL;
}

EXPORT unsigned la_version(unsigned version) { return folder_length ? version : 0; }

/* The loader asks first about the name that it was given, and then about each file that it tries. */
EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    const char *base = base_name(name);
    char *found = NULL;
    /* Our folder may be on a file server, which should not be asked about every library of every process. */
    if (after_last(base, "mpi") || after(base, "libmuster.")) {
        if (flag == LA_SER_ORIG)
            found = ours(base);
        if (!found && base != name)
            found = ours_for_file(name);
    }
    redirected = found != NULL;
    return found ? found : (char *)name;
}

/* The launcher ends a job when another library joins it. This is for one that never does, and runs alone. */
static void report_if_other_mpi(const char *file) {
    static struct text line;
    const char *base = base_name(file);
    if (redirected || !(after(base, "libmpi.so") || after(base, "libmpich.so") || after(base, "libmpi_abi.so")))
        return;
    line.length = 0;
    append(&line, "muster: warning: --libmpi muster cannot stand in for ");
    append(&line, file);
    append(&line, ", whose binary interface it does not know\n");
    kernel(SYS_write, 2, (long)line.bytes, (long)line.length, 0);
}

EXPORT unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    (void)namespace, (void)cookie;
    tls_make_room(map);
    report_if_other_mpi(map->l_name);
    return 0;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT)
        tls_loaded();
}
