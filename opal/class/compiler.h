/* Compiler hints and small arithmetic shared by every layer. */
#ifndef TERN_COMPILER_H
#define TERN_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TERN_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TERN_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TERN_INLINE static inline __attribute__((always_inline))
/* Keeps a slow path, and the registers it needs, out of the fast path that calls it. */
#if defined(__clang__)
#define TERN_NOINLINE __attribute__((noinline))
#else
/* Also keeps its signature, so that the fast path can hand on its arguments as they are. */
#define TERN_NOINLINE __attribute__((noipa))
#endif
/* Inlines all that a hot function calls. */
#define TERN_FLATTEN __attribute__((flatten))
#define TERN_UNUSED __attribute__((unused))
#define TERN_EXPORT __attribute__((visibility("default")))
#define TERN_PRINTF(format_at, arguments_at) \
    __attribute__((format(printf, format_at, arguments_at)))

#define TERN_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define TERN_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TERN_KIB ((size_t)1 << 10)
#define TERN_MIB ((size_t)1 << 20)
#define TERN_GIB ((size_t)1 << 30)

enum {
    TERN_CACHE_LINE = 64,
    /* CPUs prefetch lines in pairs, so data with different writers stays this far apart. */
    TERN_CACHE_PAIR = 128,
};

static inline size_t tern_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t tern_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t tern_clamp(size_t value, size_t low, size_t high)
{
    return tern_min(tern_max(value, low), high);
}

/* `unit` is a power of two. */
static inline size_t tern_round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* The smallest n with 2^n >= value. */
static inline unsigned tern_log2_ceil(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(value - 1);
}

/* Starts taking a cache line from the cores that share it. */
static inline void tern_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    /* The builtin would need -mprfchw; CPUs without the instruction ignore it. */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Tells the CPU that this is a spin loop. */
static inline void tern_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
