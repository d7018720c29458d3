/* Copying message payloads. */
#ifndef TERN_COPY_H
#define TERN_COPY_H

#include "opal/class/compiler.h"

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
    if (bytes <= 16) {
        if (bytes >= 8) {
            tern_copy_ends(to, from, bytes, 8);
        } else if (bytes >= 4) {
            tern_copy_ends(to, from, bytes, 4);
        } else if (bytes) {
            tern_copy_ends(to, from, bytes, 1);
            to[bytes / 2] = from[bytes / 2];
        }
    } else if (bytes <= 32) {
        tern_copy_ends(to, from, bytes, 16);
    } else {
        tern_copy_ends(to, from, bytes, 32);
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

#endif
