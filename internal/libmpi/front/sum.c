/* The sum of two arrays, by the widest vectors that the processor has. */
#include "window.h"

#define ADD_ALL(T, WIDTH)                                                                      \
    {                                                                                          \
        typedef T many __attribute__((vector_size(WIDTH), aligned(1), may_alias));             \
        typedef T one __attribute__((aligned(1), may_alias));                                  \
        for (; n >= sizeof(many); n -= sizeof(many), dst += sizeof(many), src += sizeof(many)) \
            *(many *)dst += *(const many *)src;                                                \
        for (; n > 0; n -= sizeof(one), dst += sizeof(one), src += sizeof(one))                \
            *(one *)dst += *(const one *)src;                                                  \
    }

#define ADD_BY(WIDTH)                                   \
    if (type->number == MUSTER_REAL && type->size == 8) \
        ADD_ALL(double, WIDTH)                          \
    else if (type->number == MUSTER_REAL)               \
        ADD_ALL(float, WIDTH)                           \
    else if (type->size == 8)                           \
        ADD_ALL(uint64_t, WIDTH)                        \
    else if (type->size == 4)                           \
        ADD_ALL(uint32_t, WIDTH)                        \
    else if (type->size == 2)                           \
        ADD_ALL(uint16_t, WIDTH)                        \
    else                                                \
        ADD_ALL(uint8_t, WIDTH)                         \
    (void)0

static void add_by_16(char *dst, const char *src, size_t n, const struct muster_fact *type) { ADD_BY(16); }

#ifdef __x86_64__
__attribute__((target("avx2"))) static void add_by_32(char *dst, const char *src, size_t n,
                                                      const struct muster_fact *type) {
    ADD_BY(32);
}

__attribute__((target("avx512bw"))) static void add_by_64(char *dst, const char *src, size_t n,
                                                          const struct muster_fact *type) {
    ADD_BY(64);
}
#endif

void muster_add(char *dst, const char *src, size_t n, const struct muster_fact *type) {
    size_t done = 0;
#ifdef __x86_64__
    if (n >= 64 && __builtin_cpu_supports("avx512vbmi2")) /* earlier processors lower their clock for these */
        add_by_64(dst, src, done = n & ~(size_t)63, type);
    else if (n >= 64 && __builtin_cpu_supports("avx2"))
        add_by_32(dst, src, done = n & ~(size_t)31, type);
#endif
    add_by_16(dst + done, src + done, n - done, type);
}
