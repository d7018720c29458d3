/* Buffers between guard bytes, filled with a pattern that depends on a seed and on the offset. */
#include "buffer.h"

#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    GUARD_SIZE = 128,
    BLANK = 0xa5,
    BLOCK_WORDS = 512,
    BLOCK_SIZE = BLOCK_WORDS * 8
};

struct buffer buffer_create(size_t size, size_t stride)
{
    static const size_t misalignments[] = {0, 1, 8, 3, 0, 63, 4, 16, 7, 32, 13};
    static _Thread_local int turn;
    turn = (turn + 1) % LENGTH(misalignments);

    size_t front = GUARD_SIZE + misalignments[turn];
    size_t total = front + size * stride + GUARD_SIZE;
    unsigned char *allocation = malloc(total);
    if (!allocation) {
        FAIL("the test cannot allocate %zu bytes", total);
    }
    if (total > (size_t)64 * MIB) {
        /* Faulting in gigabytes of small pages would take most of the suite's time. */
        size_t to_boundary = -(uintptr_t)allocation % MIB;
        madvise(allocation + to_boundary, total - to_boundary, MADV_HUGEPAGE);
    }
    memset(allocation, BLANK, total);
    return (struct buffer){allocation + front, size, stride, allocation};
}

void buffer_destroy(struct buffer *buffer)
{
    explicit_bzero(buffer->data, buffer->size * buffer->stride);
    free(buffer->allocation);
    *buffer = (struct buffer){0};
}

/* Writes the memory image of the block of payload at `offset`, and returns the image's length. */
static size_t render_block(unsigned char *image, size_t offset, size_t end, size_t stride,
                           uint64_t seed)
{
    size_t length = end - offset < BLOCK_SIZE ? end - offset : BLOCK_SIZE;
    uint64_t words[BLOCK_WORDS];
    uint64_t key = scramble(scramble(seed) + offset);
    for (size_t i = 0; i * 8 < length; i++) {
        uint64_t word = (key + i) * 0xd6e8feb86659fd93U;
        words[i] = word ^ (word >> 32);
    }
    if (stride == 1) {
        memcpy(image, words, length);
    } else {
        memset(image, BLANK, length * stride);
        for (size_t i = 0; i < length; i++) {
            image[i * stride] = (unsigned char)(words[i / 8] >> (i % 8 * 8));
        }
    }
    return length * stride;
}

void buffer_fill(struct buffer *buffer, uint64_t seed)
{
    for (size_t offset = 0; offset < buffer->size; offset += BLOCK_SIZE) {
        render_block(buffer->data + offset * buffer->stride, offset, buffer->size, buffer->stride,
                     seed);
    }
}

static const unsigned char *find_written(const unsigned char *begin, const unsigned char *end)
{
    if (*begin == BLANK && memcmp(begin, begin + 1, end - begin - 1) == 0) {
        return NULL;
    }
    while (*begin == BLANK) {
        begin++;
    }
    return begin;
}

static const unsigned char *find_off_pattern(const struct buffer *buffer, size_t length,
                                             uint64_t seed)
{
    unsigned char image[2 * BLOCK_SIZE];
    for (size_t offset = 0; offset < length; offset += BLOCK_SIZE) {
        size_t image_size = render_block(image, offset, length, buffer->stride, seed);
        const unsigned char *found = buffer->data + offset * buffer->stride;
        if (memcmp(found, image, image_size) == 0) {
            continue;
        }
        for (size_t i = 0; i < image_size; i++) {
            if (found[i] != image[i]) {
                return found + i;
            }
        }
    }
    return NULL;
}

bool buffer_holds(const struct buffer *buffer, size_t length, uint64_t seed, ptrdiff_t *wrong)
{
    const unsigned char *byte = find_written(buffer->allocation, buffer->data);
    if (!byte) {
        byte = find_off_pattern(buffer, length, seed);
    }
    if (!byte) {
        byte = find_written(buffer->data + length * buffer->stride,
                            buffer->data + buffer->size * buffer->stride + GUARD_SIZE);
    }
    *wrong = byte ? byte - buffer->data : 0;
    return !byte;
}
