/* Monotonic time in nanoseconds. */
#ifndef TERN_CLOCK_H
#define TERN_CLOCK_H

#include <stdint.h>
#include <time.h>

#define TERN_MICROSECOND UINT64_C(1000)
#define TERN_MILLISECOND UINT64_C(1000000)
#define TERN_SECOND UINT64_C(1000000000)
#define TERN_NEVER UINT64_MAX

static inline uint64_t tern_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TERN_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec tern_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / TERN_SECOND), (long)(ns % TERN_SECOND)};
}

#endif
