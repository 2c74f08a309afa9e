/* What the auditor needs of a C library. It links none: the loader would give it a second copy, which every process
 * would pay for and which confuses debuggers. */
#ifndef MUSTER_BARE_H
#define MUSTER_BARE_H

#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* kernel makes a system call. It returns an error as its negative number. */
static inline long kernel(long number, long a, long b, long c, long d) {
#if defined __x86_64__
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
#error "muster's library is for amd64 and arm64"
#endif
}

/* after returns the rest of a text that starts with a prefix, or NULL. */
static inline const char *after(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

/* after_last returns what follows the last occurrence of a word, or NULL. */
static inline const char *after_last(const char *text, const char *word) {
    const char *found = NULL;
    for (; *text; text++)
        if (after(text, word))
            found = after(text, word);
    return found;
}

static inline const char *base_name(const char *path) {
    const char *base = after_last(path, "/");
    return base ? base : path;
}

/* variable returns the value of a variable, whose name is given with its equals sign, or "". */
static inline const char *variable(char *const *environment, const char *name) {
    for (; *environment; environment++)
        if (after(*environment, name))
            return after(*environment, name);
    return "";
}

/* A text is a string that is being put together. What does not fit is cut off. */
struct text {
    size_t length;
    char bytes[PATH_MAX];
};

static inline void append(struct text *to, const char *more) {
    while (*more && to->length < sizeof to->bytes - 1)
        to->bytes[to->length++] = *more++;
    to->bytes[to->length] = 0;
}

static inline long open_file(const char *path) {
    return kernel(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
}

static inline void close_file(long fd) { kernel(SYS_close, fd, 0, 0, 0); }

static inline bool read_at(long fd, void *to, size_t size, size_t offset) {
    return kernel(SYS_pread64, fd, (long)to, (long)size, (long)offset) == (long)size;
}

/* find_segment finds an ELF file's first segment of a type. One to be loaded must also hold an address. */
static inline bool find_segment(long fd, Elf64_Word type, Elf64_Addr address, Elf64_Phdr *segment) {
    static Elf64_Ehdr file; /* the loader calls an auditor under its lock */
    if (!read_at(fd, &file, sizeof file, 0) || !after((const char *)file.e_ident, ELFMAG "\2")) /* of 64 bits */
        return false;
    for (size_t i = 0; i < file.e_phnum; i++)
        if (read_at(fd, segment, sizeof *segment, file.e_phoff + i * sizeof *segment) && segment->p_type == type &&
            (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
            return true;
    return false;
}

#endif
