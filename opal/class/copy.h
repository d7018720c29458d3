/* Copying message payloads. */
#ifndef TERN_COPY_H
#define TERN_COPY_H

#include "opal/class/compiler.h"
#include "opal/class/poison.h"

#include <string.h>

enum {
    TERN_SMALL_COPY_BYTES = 64
};

/* Copies the first and the last `width` bytes, which covers any size up to twice that. */
TERN_INLINE void tern_copy_ends(char *to, const char *from, size_t bytes, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + bytes - width, from + bytes - width, width);
}

/* Up to TERN_SMALL_COPY_BYTES, without a call. Touches nothing outside either range. */
TERN_INLINE void tern_copy_small(void *target, const void *source, size_t bytes)
{
    char *to = target;
    const char *from = source;
    if (TERN_LIKELY(bytes - 8 <= 8)) {
        tern_copy_ends(to, from, bytes, 8);
    } else if (bytes > 32) {
        tern_copy_ends(to, from, bytes, 32);
    } else if (bytes > 16) {
        tern_copy_ends(to, from, bytes, 16);
    } else if (bytes >= 4) {
        tern_copy_ends(to, from, bytes, 4);
    } else if (bytes) {
        tern_copy_ends(to, from, bytes, 1);
        to[bytes / 2] = from[bytes / 2];
    }
}

/* Either pointer may be null when there is nothing to copy. */
TERN_INLINE void tern_copy(void *to, const void *from, size_t bytes)
{
    if (bytes <= TERN_SMALL_COPY_BYTES)
        tern_copy_small(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

/* For memory that another core has cached and will read next. Above 2 KiB, x86's string copy
 * overwrites whole lines without fetching them first, which between distant cores is three times as
 * fast as the vector stores that memcpy may choose. In a stream it pays off sooner. */
TERN_INLINE void tern_copy_outward(void *to, const void *from, size_t bytes,
                                   TERN_UNUSED bool in_stream)
{
#if defined(__x86_64__) && !TERN_ADDRESS_SANITIZER
    if (bytes > (in_stream ? 384 : 2 * TERN_KIB)) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
        return;
    }
#endif
    tern_copy(to, from, bytes);
}

void tern_copy_by_vectors(void *to, const void *from, size_t bytes);

/* For memory that another core has just written. Unlike the string copy that memcpy may choose,
 * vector loads overlap with the work before and after them. */
TERN_INLINE void tern_copy_inward(void *to, const void *from, size_t bytes)
{
    if (bytes > 2 * TERN_KIB && bytes <= 8 * TERN_KIB)
        tern_copy_by_vectors(to, from, bytes);
    else
        tern_copy(to, from, bytes);
}

/* For a part of a buffer that is too large to stay in the cache: bypasses it. */
void tern_copy_uncached(void *to, const void *from, size_t bytes);

#endif
