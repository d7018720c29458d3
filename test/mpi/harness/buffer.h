/* Buffers between guard bytes, filled with a pattern that depends on a seed and on the offset. */
#ifndef TERN_TEST_BUFFER_H
#define TERN_TEST_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
    unsigned char *data; /* successive buffers get different alignments, odd ones included */
    size_t size;         /* in bytes of payload */
    size_t stride;       /* distance between bytes of payload: 1, or 2 with guards in between */
    unsigned char *allocation;
};

struct buffer buffer_create(size_t size, size_t stride);
void buffer_fill(struct buffer *buffer, uint64_t seed);

/* Overwrites the payload first, to expose a send that still reads it after completing. */
void buffer_destroy(struct buffer *buffer);

/* Whether the first `length` bytes of payload are the pattern and all else is as created. If not,
 * gives the offset from `data` of a wrong byte. */
bool buffer_holds(const struct buffer *buffer, size_t length, uint64_t seed, ptrdiff_t *wrong);

#endif
