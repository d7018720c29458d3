#include "opal/class/copy.h"

#if defined(__x86_64__) && !TERN_ADDRESS_SANITIZER
#include <immintrin.h>

__attribute__((target("avx512f"))) TERN_INLINE void move_line(char *to, const char *from)
{
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
}

/* At least one line long. All stores but the first and the last are aligned. */
__attribute__((target("avx512f"))) static void copy_lines(char *to, const char *from, size_t bytes)
{
    move_line(to, from);
#pragma GCC unroll 4
    for (size_t at = TERN_CACHE_LINE - (uintptr_t)to % TERN_CACHE_LINE;
         at < bytes - TERN_CACHE_LINE; at += TERN_CACHE_LINE)
        move_line(to + at, from + at);
    move_line(to + bytes - TERN_CACHE_LINE, from + bytes - TERN_CACHE_LINE);
}

/* VBMI2 marks the CPUs that keep their clock speed under 512-bit loads and stores. */
static bool has_wide_vectors(void)
{
    return __builtin_cpu_supports("avx512vbmi2");
}

void tern_copy_by_vectors(void *to, const void *from, size_t bytes)
{
    if (has_wide_vectors())
        copy_lines(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

__attribute__((target("avx512f"))) static void stream_wide(char *to, const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(__m512i))
        _mm512_stream_si512((void *)(to + at), _mm512_loadu_si512(from + at));
}

static void stream_narrow(char *to, const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
}

void tern_copy_uncached(void *to, const void *from, size_t bytes)
{
    const size_t head = tern_min(-(uintptr_t)to % TERN_CACHE_LINE, bytes);
    const size_t tail = head + (bytes - head) / TERN_CACHE_LINE * TERN_CACHE_LINE;
    char *target = to;
    const char *source = from;
    memcpy(target, source, head);
    (has_wide_vectors() ? stream_wide : stream_narrow)(target + head, source + head, tail - head);
    memcpy(target + tail, source + tail, bytes - tail);
    /* These stores are not ordered with the one that will announce them. */
    _mm_sfence();
}

#else

void tern_copy_by_vectors(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void tern_copy_uncached(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

#endif
