/* A frame that leads debuggers and backtrace() past Go's. It keeps the origin in a register that callees preserve, and
 * its call frame information says that the caller's registers are to be read from there. */
#define _GNU_SOURCE
#include "guest.h"

#include <unwind.h>

/* Go's frames would not survive an exception, so this personality routine has one end in std::terminate. */
__attribute__((used, visibility("hidden"))) _Unwind_Reason_Code muster_stop_exception(void) {
    return _URC_FATAL_PHASE1_ERROR;
}

#define BEGIN                                        \
    ".pushsection .text\n"                           \
    ".p2align 4\n"                                   \
    ".globl muster_as_if_from\n"                     \
    ".hidden muster_as_if_from\n"                    \
    ".type muster_as_if_from, %function\n"           \
    "muster_as_if_from:\n"                           \
    ".cfi_startproc\n"                               \
    ".cfi_personality 0x1b, muster_stop_exception\n" \
    ".cfi_remember_state\n"

#define END                                            \
    ".cfi_restore_state\n"                             \
    "ret\n"                                            \
    ".cfi_endproc\n"                                   \
    ".size muster_as_if_from, . - muster_as_if_from\n" \
    ".popsection\n"

/* In DWARF's terms: the frame's address is the word at base, and the two registers are at base + 8 and base + 16. */
#define FROM(base, pc, fp)                                \
    ".cfi_escape 0x0f, 3, 0x70 + " #base ", 0, 0x06\n"    \
    ".cfi_escape 0x10, " #pc ", 2, 0x70 + " #base ", 8\n" \
    ".cfi_escape 0x10, " #fp ", 2, 0x70 + " #base ", 16\n"

/* clang-format off */
#if defined __x86_64__
__asm__(BEGIN
        "push %rbx\n"
        ".cfi_adjust_cfa_offset 8\n"
        "mov %rcx, %rbx\n"
        FROM(3, 16, 6)
        ".irp r, 3, 12, 13, 14, 15\n .cfi_undefined \\r\n .endr\n"
        "call *%rdx\n"
        "pop %rbx\n"
        END);
#elif defined __aarch64__
__asm__(BEGIN
        "stp x19, x30, [sp, -16]!\n"
        ".cfi_adjust_cfa_offset 16\n"
        "mov x19, x3\n"
        FROM(19, 30, 29)
        ".irp r, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n .cfi_undefined \\r\n .endr\n"
        "blr x2\n"
        "ldp x19, x30, [sp], 16\n"
        END);
/* clang-format on */
#else
uintptr_t muster_as_if_from(uintptr_t function, const uintptr_t *args, uintptr_t (*with)(uintptr_t, const uintptr_t *),
                            const struct muster_origin *origin) {
    (void)origin;
    return with(function, args);
}
#endif
