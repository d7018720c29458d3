/* Each loop is written once, and the compiler makes a version for every class of block size. */
#include "ompi/engine/blocks.h"

#include "opal/class/copy.h"

enum {
    /* From here on a general copy is worth its call. */
    LONG_BLOCK_BYTES = 1024,
    GROUP_BLOCKS = 4,
};

typedef void (*move_t)(char *to, const char *from, size_t bytes);

/* A side has either a stride or offsets; which one is known at compile time. */
typedef struct blocks {
    char *to;
    const char *from;
    ptrdiff_t to_stride;
    ptrdiff_t from_stride;
    const int32_t *offsets;
    bool to_listed;
    bool from_listed;
    size_t count;
} blocks_t;

TERN_INLINE void move_exactly(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

TERN_INLINE void move_any(char *to, const char *from, size_t bytes)
{
    tern_copy_outward(to, from, bytes, false);
}

#define DEFINE_MOVE_ENDS(width)                                                  \
    TERN_INLINE void move_ends_##width(char *to, const char *from, size_t bytes) \
    {                                                                            \
        tern_copy_ends(to, from, bytes, width);                                  \
    }
DEFINE_MOVE_ENDS(2)
DEFINE_MOVE_ENDS(4)
DEFINE_MOVE_ENDS(8)
DEFINE_MOVE_ENDS(16)
DEFINE_MOVE_ENDS(32)
DEFINE_MOVE_ENDS(64)

/* At least one line long. */
TERN_INLINE void move_lines(char *to, const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes - TERN_CACHE_LINE; at += TERN_CACHE_LINE) {
        memcpy(to + at, from + at, TERN_CACHE_LINE);
        /* Or the compiler turns the loop back into a call. */
        __asm__("" : "+r"(at));
    }
    memcpy(to + bytes - TERN_CACHE_LINE, from + bytes - TERN_CACHE_LINE, TERN_CACHE_LINE);
}

/* Reads all offsets first. Where speculative store bypass is off, as under many hypervisors, a load
 * waits for the address of every store before it, and an address here waits for its offset. */
TERN_INLINE void move_group(blocks_t *blocks, size_t group, size_t bytes, move_t move)
{
    ptrdiff_t offsets[GROUP_BLOCKS] = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < group; i++)
        offsets[i] = blocks->to_listed || blocks->from_listed ? *blocks->offsets++ : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < group; i++) {
        move(blocks->to + (blocks->to_listed ? offsets[i] : 0),
             blocks->from + (blocks->from_listed ? offsets[i] : 0), bytes);
        blocks->to += blocks->to_stride;
        blocks->from += blocks->from_stride;
    }
    blocks->count -= group;
}

TERN_INLINE void move_each(blocks_t blocks, size_t bytes, move_t move)
{
    while (blocks.count)
        move_group(&blocks, 1, bytes, move);
}

TERN_INLINE void move_in_groups(blocks_t blocks, size_t bytes, move_t move)
{
    while (blocks.count >= GROUP_BLOCKS)
        move_group(&blocks, GROUP_BLOCKS, bytes, move);
    move_each(blocks, bytes, move);
}

TERN_INLINE void move_blocks(blocks_t blocks, size_t bytes)
{
    if (bytes == 8)
        move_in_groups(blocks, 8, move_exactly);
    else if (bytes == 16)
        move_in_groups(blocks, 16, move_exactly);
    else if (bytes == 4)
        move_in_groups(blocks, 4, move_exactly);
    else if (bytes == 32)
        move_in_groups(blocks, 32, move_exactly);
    else if (bytes == 64)
        move_in_groups(blocks, 64, move_exactly);
    else if (bytes >= LONG_BLOCK_BYTES)
        move_each(blocks, bytes, move_any);
    else if (bytes > 128)
        move_each(blocks, bytes, move_lines);
    else if (bytes > 64)
        move_each(blocks, bytes, move_ends_64);
    else if (bytes > 32)
        move_each(blocks, bytes, move_ends_32);
    else if (bytes > 16)
        move_in_groups(blocks, bytes, move_ends_16);
    else if (bytes > 8)
        move_in_groups(blocks, bytes, move_ends_8);
    else if (bytes > 4)
        move_in_groups(blocks, bytes, move_ends_4);
    else if (bytes > 1)
        move_in_groups(blocks, bytes, move_ends_2);
    else
        move_in_groups(blocks, 1, move_exactly);
}

TERN_INLINE void move_strided(char *to, ptrdiff_t to_stride, const char *from,
                              ptrdiff_t from_stride, size_t bytes, size_t count)
{
    move_blocks((blocks_t){to, from, to_stride, from_stride, .count = count}, bytes);
}

TERN_INLINE void move_listed(char *packed, char *memory, const int32_t *offsets, size_t bytes,
                             size_t count, bool packing)
{
    const ptrdiff_t step = (ptrdiff_t)bytes;
    if (packing)
        move_blocks((blocks_t){packed, memory, step, 0, offsets, false, true, count}, bytes);
    else
        move_blocks((blocks_t){memory, packed, 0, step, offsets, true, false, count}, bytes);
}

TERN_INLINE void move_ragged(char *packed, char *memory, const int32_t *offsets,
                             const size_t *starts, size_t count, bool packing, move_t move)
{
    /* Each block's place is read before the block ahead of it is stored; see move_group. */
    size_t start = starts[0];
    size_t end = starts[1];
    char *block = memory + offsets[0];
    for (size_t next = 1; next <= count; next++) {
        const size_t ahead = tern_min(next, count - 1);
        const size_t next_end = starts[ahead + 1];
        char *next_block = memory + offsets[ahead];
        if (packing)
            move(packed, block, end - start);
        else
            move(block, packed, end - start);
        packed += end - start;
        start = end;
        end = next_end;
        block = next_block;
    }
}

static void plain_ragged(char *packed, char *memory, const int32_t *offsets, const size_t *starts,
                         size_t count, bool packing)
{
    move_ragged(packed, memory, offsets, starts, count, packing, move_any);
}

const tern_block_loops_t tern_plain_block_loops = {move_strided, move_listed, plain_ragged, NULL};
const tern_block_loops_t *tern_block_loops = &tern_plain_block_loops;

#if defined(__x86_64__) && !TERN_ADDRESS_SANITIZER
#include <immintrin.h>

#if defined(__clang__)
#define WIDE \
    __attribute__((target("avx512bw,avx512vbmi2,avx512vl,bmi2,popcnt"), min_vector_width(512)))
#else
#define WIDE \
    __attribute__((target("avx512bw,avx512vbmi2,avx512vl,bmi2,popcnt,prefer-vector-width=512")))
#endif

/* A mask takes the place of branches on the size, which a ragged list makes unpredictable. */
WIDE TERN_INLINE void move_masked(char *to, const char *from, size_t bytes)
{
    if (bytes <= TERN_CACHE_LINE) {
        const __mmask64 mask = _bzhi_u64(UINT64_MAX, (unsigned)bytes);
        _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
    } else if (bytes < LONG_BLOCK_BYTES) {
        move_lines(to, from, bytes);
    } else {
        move_any(to, from, bytes);
    }
}

WIDE static void wide_strided(char *to, ptrdiff_t to_stride, const char *from,
                              ptrdiff_t from_stride, size_t bytes, size_t count)
{
    move_strided(to, to_stride, from, from_stride, bytes, count);
}

WIDE static void wide_listed(char *packed, char *memory, const int32_t *offsets, size_t bytes,
                             size_t count, bool packing)
{
    move_listed(packed, memory, offsets, bytes, count, packing);
}

WIDE static void wide_ragged(char *packed, char *memory, const int32_t *offsets,
                             const size_t *starts, size_t count, bool packing)
{
    move_ragged(packed, memory, offsets, starts, count, packing, move_masked);
}

/* Returns the end of the packed bytes. With `roomy`, a whole vector's worth may be touched there.
 */
WIDE TERN_INLINE char *sift(char *packed, char *memory, __mmask64 mask, bool packing, bool roomy)
{
    const unsigned bytes = (unsigned)__builtin_popcountll(mask);
    const __mmask64 front = roomy ? UINT64_MAX : _bzhi_u64(UINT64_MAX, bytes);
    if (packing) {
        const __m512i spread = _mm512_maskz_loadu_epi8(mask, memory);
        _mm512_mask_storeu_epi8(packed, front, _mm512_mask_compress_epi8(spread, mask, spread));
    } else {
        const __m512i dense = _mm512_maskz_loadu_epi8(front, packed);
        _mm512_mask_storeu_epi8(memory, mask, _mm512_mask_expand_epi8(dense, mask, dense));
    }
    return packed + bytes;
}

WIDE TERN_INLINE char *sift_group(char *packed, char *memory, const tern_sieve_t *sieve,
                                  uint64_t first_mask, size_t mask_count, bool packing, bool roomy)
{
    packed = sift(packed, memory, first_mask, packing, roomy);
    for (size_t i = 1; i < mask_count; i++)
        packed = sift(packed, memory + i * sizeof(__m512i), sieve->masks[i], packing, roomy);
    return packed;
}

WIDE TERN_INLINE void sift_groups(char *packed, char *memory, ptrdiff_t stride,
                                  const tern_sieve_t *sieve, size_t count, bool packing)
{
    const uint64_t first_mask = sieve->masks[0];
    const size_t mask_count = sieve->mask_count;
    const ptrdiff_t room = (ptrdiff_t)(sieve->bytes + sizeof(__m512i));
    const char *end = packed + count * sieve->bytes;
    for (; end - packed >= room; memory += stride)
        packed = sift_group(packed, memory, sieve, first_mask, mask_count, packing, true);
    for (; packed < end; memory += stride)
        packed = sift_group(packed, memory, sieve, first_mask, mask_count, packing, false);
}

WIDE static void wide_sieved(char *packed, char *memory, ptrdiff_t stride,
                             const tern_sieve_t *sieve, size_t count, bool packing)
{
    if (packing)
        sift_groups(packed, memory, stride, sieve, count, true);
    else
        sift_groups(packed, memory, stride, sieve, count, false);
}

__attribute__((constructor)) static void choose_loops(void)
{
    static const tern_block_loops_t wide = {wide_strided, wide_listed, wide_ragged, wide_sieved};
    __builtin_cpu_init();
    /* As in tern_copy_by_vectors. */
    if (__builtin_cpu_supports("avx512vbmi2"))
        tern_block_loops = &wide;
}
#endif
