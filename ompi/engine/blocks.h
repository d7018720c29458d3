/* The innermost loops of packing and unpacking: many short blocks, with no call for each. They
 * touch nothing outside the blocks, and need no alignment. */
#ifndef TERN_BLOCKS_H
#define TERN_BLOCKS_H

#include "opal/class/compiler.h"

enum {
    TERN_SIEVE_MASKS = 8
};

/* The bytes to take from a group of records, in rising order: one bit each, 64 to a mask. */
typedef struct tern_sieve {
    size_t records; /* a power of two */
    size_t bytes;
    size_t mask_count;
    uint64_t masks[TERN_SIEVE_MASKS];
} tern_sieve_t;

typedef struct tern_block_loops {
    /* `count` blocks of `bytes`, evenly spaced on both sides. */
    void (*strided)(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                    size_t bytes, size_t count);
    /* `count` blocks of `bytes`, back to back in `packed` and at `offsets` in `memory`. */
    void (*listed)(char *packed, char *memory, const int32_t *offsets, size_t bytes, size_t count,
                   bool packing);
    /* The same, but block i has starts[i + 1] - starts[i] bytes. */
    void (*ragged)(char *packed, char *memory, const int32_t *offsets, const size_t *starts,
                   size_t count, bool packing);
    /* `count` groups, back to back in `packed` and `stride` apart in `memory`. NULL if the CPU has
     * no instructions for it. */
    void (*sieved)(char *packed, char *memory, ptrdiff_t stride, const tern_sieve_t *sieve,
                   size_t count, bool packing);
} tern_block_loops_t;

/* For any CPU. */
extern const tern_block_loops_t tern_plain_block_loops;
/* The fastest for this one. */
extern const tern_block_loops_t *tern_block_loops;

#endif
