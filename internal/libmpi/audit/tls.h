/* With an auditor, glibc sizes each thread's static storage before it has seen the program's libraries. One that needs
 * more than about a kilobyte, as jemalloc and the thread and leak sanitizers do, then fails to load. So when such a
 * library comes, the process starts again with a tunable that makes room. None of the program's code has run by then.
 */
#ifndef MUSTER_TLS_H
#define MUSTER_TLS_H

#include "bare.h"

#define TUNABLES "GLIBC_TUNABLES="
#define ROOM "glibc.rtld.optional_static_tls="

enum { TLS_SPARE = 1024 }; /* what glibc has room for anyway, with some left for dlopen */

static struct {
    char **argv, **environment; /* NULL if the process cannot start again */
    size_t variables, needed;
} tls;

static inline void tls_start(char **argv, char **environment) {
    while (environment[tls.variables])
        tls.variables++;
    bool by_kernel = false; /* and not as `ld.so PROGRAM`, whose first arguments are gone */
    for (const Elf64_auxv_t *aux = (const Elf64_auxv_t *)&environment[tls.variables + 1]; aux->a_type; aux++)
        by_kernel |= aux->a_type == AT_BASE && aux->a_un.a_val;
    /* valgrind would let the program go on without it. */
    if (by_kernel && !after_last(variable(environment, "LD_PRELOAD="), "/vgpreload_"))
        tls.argv = argv, tls.environment = environment;
}

/* tls_loaded says that the program's libraries are all there, and their code is about to run. */
static inline void tls_loaded(void) { tls.argv = NULL; }

static inline size_t static_tls_of(const struct link_map *map) {
    static Elf64_Phdr segment;
    const Elf64_Dyn *entry = map->l_ld;
    while (entry && entry->d_tag && entry->d_tag != DT_FLAGS)
        entry++;
    long fd = entry && entry->d_tag && entry->d_un.d_val & DF_STATIC_TLS ? open_file(map->l_name) : -1;
    if (fd < 0)
        return 0;
    bool found = find_segment(fd, PT_TLS, 0, &segment);
    close_file(fd);
    return found ? segment.p_memsz + segment.p_align : 0;
}

/* restart returns only if it fails. The loader then says what is wrong. */
static inline void restart(size_t room) {
    static struct text setting;
    static char program[PATH_MAX], digits[24];
    char *first = &digits[sizeof digits - 1];
    for (; room; room /= 10)
        *--first = (char)('0' + room % 10);
    const char *others = variable(tls.environment, TUNABLES);
    append(&setting, TUNABLES);
    append(&setting, others);
    append(&setting, *others ? ":" ROOM : ROOM);
    append(&setting, first);
    if (setting.length == sizeof setting.bytes - 1) /* cut off, so it would start again for ever */
        return;

    char *environment[tls.variables + 2], **next = environment;
    for (char **entry = tls.environment; *entry; entry++)
        if (!after(*entry, TUNABLES))
            *next++ = *entry;
    next[0] = setting.bytes, next[1] = NULL;
    /* By its real name, or ps would call it "exe". */
    if (kernel(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program, sizeof program - 1) > 0)
        kernel(SYS_execve, (long)program, (long)tls.argv, (long)environment, 0);
}

static inline void tls_make_room(const struct link_map *map) {
    if (!tls.argv)
        return;
    size_t room = 0;
    const char *digit = after_last(variable(tls.environment, TUNABLES), ROOM);
    for (; digit && *digit >= '0' && *digit <= '9'; digit++)
        room = room * 10 + (size_t)(*digit - '0');
    if ((tls.needed += static_tls_of(map)) > room + TLS_SPARE) {
        restart(tls.needed + TLS_SPARE);
        tls.argv = NULL;
    }
}

#endif
