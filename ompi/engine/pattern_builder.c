#include "ompi/engine/pattern_builder.h"

#include <stdlib.h>

enum {
    /* Fewer evenly spaced blocks than this cost less in a list than as a child of their own. */
    MIN_STRIDED_BLOCKS = 16,
    /* Blocks are cut to one size if that makes at most so many times as many. */
    MAX_CUT_FACTOR = 2,
    /* A short list that repeats is written out to about this length. */
    UNROLLED_BLOCKS = 256,
    MASK_BITS = 64,
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as the pattern
static void free_contents(tern_pattern_t *pattern)
{
    const size_t children =
        pattern->kind == TERN_SEQUENCE ? pattern->count : pattern->kind == TERN_REPEATED;
    for (size_t i = 0; i < children; i++)
        free_contents(&pattern->children[i]);
    free(pattern->children);
    free(pattern->offsets);
    free(pattern->starts);
    free(pattern->sieve);
}

void tern_pattern_destroy(tern_pattern_t *pattern)
{
    if (pattern)
        free_contents(pattern);
    free(pattern);
}

/* Makes room for two more than `count` items, doubling when that is a power of two. */
static void *grow(tern_pattern_builder_t *builder, void *array, size_t count, size_t item_bytes)
{
    if (count & (count - 1))
        return array;
    void *grown = reallocarray(array, 2 * count + 2, item_bytes);
    builder->failed |= !grown;
    return grown ? grown : array;
}

/* False if the builder has failed, now or earlier. */
static bool count_part(tern_pattern_builder_t *builder, tern_pattern_t *pattern, size_t bytes)
{
    pattern->starts = grow(builder, pattern->starts, pattern->count, sizeof *pattern->starts);
    if (builder->failed)
        return false;
    pattern->starts[pattern->count++] = pattern->bytes;
    pattern->bytes += bytes;
    pattern->starts[pattern->count] = pattern->bytes;
    return true;
}

static void add_child(tern_pattern_builder_t *builder, tern_pattern_t child)
{
    tern_pattern_t *sequence = &builder->sequence;
    sequence->kind = TERN_SEQUENCE;
    sequence->children = grow(builder, sequence->children, sequence->count, sizeof child);
    if (count_part(builder, sequence, child.bytes))
        sequence->children[sequence->count - 1] = child;
    else
        free_contents(&child);
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        const size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A list of equal elements comes ragged, because those that happen to touch have been joined. */
static void cut_to_one_size(tern_pattern_t *list)
{
    size_t unit = list->bytes;
    for (size_t i = 1; i < list->count && list->bytes / unit <= MAX_CUT_FACTOR * list->count; i++)
        unit = common_divisor(list->starts[i], unit);
    const size_t count = list->bytes / unit;
    int32_t *offsets =
        count <= MAX_CUT_FACTOR * list->count ? calloc(count, sizeof *offsets) : NULL;
    if (!offsets)
        return;
    for (size_t i = 0, next = 0; i < list->count; i++)
        for (size_t at = 0; at < list->starts[i + 1] - list->starts[i]; at += unit)
            offsets[next++] = list->offsets[i] + (int32_t)at;
    const tern_pattern_t listed = {.kind = TERN_LISTED,
                                   .count = count,
                                   .bytes = list->bytes,
                                   .part_bytes = unit,
                                   .offset = list->offset,
                                   .offsets = offsets};
    free_contents(list);
    *list = listed;
}

static void close_list(tern_pattern_builder_t *builder)
{
    tern_pattern_t list = builder->list;
    builder->list = (tern_pattern_t){0};
    if (list.count > 1) {
        cut_to_one_size(&list);
        add_child(builder, list);
        return;
    }
    if (list.count)
        add_child(builder, tern_pattern_strided(list.offset, list.bytes, 1, 0));
    free_contents(&list);
}

static void add_to_list(tern_pattern_builder_t *builder, ptrdiff_t offset, size_t bytes)
{
    tern_pattern_t *list = &builder->list;
    if (offset - list->offset < INT32_MIN || offset - list->offset + (ptrdiff_t)bytes > INT32_MAX)
        close_list(builder);
    if (!list->count) {
        list->kind = TERN_RAGGED;
        list->offset = offset;
    }
    list->offsets = grow(builder, list->offsets, list->count, sizeof *list->offsets);
    if (count_part(builder, list, bytes))
        list->offsets[list->count - 1] = (int32_t)(offset - list->offset);
}

void tern_pattern_add_blocks(tern_pattern_builder_t *builder, ptrdiff_t offset, size_t block_bytes,
                             size_t count, ptrdiff_t stride)
{
    if (!block_bytes)
        return;
    if (count >= MIN_STRIDED_BLOCKS || (count && block_bytes > INT32_MAX)) {
        close_list(builder);
        add_child(builder, tern_pattern_strided(offset, block_bytes, count, stride));
        return;
    }
    for (size_t i = 0; i < count; i++)
        add_to_list(builder, offset + (ptrdiff_t)i * stride, block_bytes);
}

static void unroll(tern_pattern_t *list, ptrdiff_t stride)
{
    const size_t copies = UNROLLED_BLOCKS / list->count;
    if (list->kind != TERN_LISTED || copies < 2)
        return;
    int32_t *offsets = reallocarray(list->offsets, copies * list->count, sizeof *offsets);
    if (!offsets)
        return;
    list->offsets = offsets;
    size_t next = list->count;
    while (next < copies * list->count &&
           !__builtin_add_overflow(offsets[next - list->count], stride, &offsets[next]))
        next++;
    list->copies = (unsigned)(next / list->count);
}

/* Sets the bits for `records` copies of a list. False if its blocks do not rise or do not fit. */
static bool fill_sieve(tern_sieve_t *sieve, const tern_pattern_t *list, ptrdiff_t stride)
{
    ptrdiff_t end = 0;
    for (size_t block = 0; block < sieve->records * list->count; block++) {
        const size_t i = block % list->count;
        const ptrdiff_t start = (ptrdiff_t)(block / list->count) * stride + list->offsets[i];
        if (start < end)
            return false;
        end = start + (ptrdiff_t)(tern_pattern_start(list, i + 1) - tern_pattern_start(list, i));
        if (end > (ptrdiff_t)TERN_SIEVE_MASKS * MASK_BITS)
            return false;
        for (ptrdiff_t at = start; at < end; at++)
            sieve->masks[at / MASK_BITS] |= UINT64_C(1) << at % MASK_BITS;
    }
    sieve->bytes = sieve->records * list->bytes;
    sieve->mask_count = ((size_t)end + MASK_BITS - 1) / MASK_BITS;
    return true;
}

static void add_sieve(tern_pattern_t *list, ptrdiff_t stride)
{
    tern_sieve_t sieve = {.records = 1};
    while (stride > 0 && stride <= MASK_BITS / (2 * (ptrdiff_t)sieve.records))
        sieve.records *= 2;
    const size_t blocks_per_mask = list->kind == TERN_LISTED ? 3 : 1;
    if (!fill_sieve(&sieve, list, stride) ||
        sieve.mask_count * blocks_per_mask > sieve.records * list->count)
        return;
    list->sieve = malloc(sizeof sieve);
    if (list->sieve)
        *list->sieve = sieve;
}

void tern_pattern_tune(tern_pattern_t *pattern, ptrdiff_t stride)
{
    if (!pattern->offsets)
        return;
    pattern->stride = stride;
    unroll(pattern, stride);
    add_sieve(pattern, stride);
}

void tern_pattern_add_loop(tern_pattern_builder_t *builder, tern_pattern_builder_t *body,
                           size_t count, ptrdiff_t stride)
{
    tern_pattern_t *child = tern_pattern_finish(body);
    builder->failed |= body->failed;
    if (child && count) {
        tern_pattern_tune(child, stride);
        tern_pattern_t loop;
        tern_pattern_repeat(&loop, child, count, stride);
        close_list(builder);
        add_child(builder, loop);
        /* The loop now owns whatever it refers to. */
        if (loop.children)
            return;
        child->offsets = NULL;
    }
    tern_pattern_destroy(child);
}

tern_pattern_t *tern_pattern_finish(tern_pattern_builder_t *builder)
{
    close_list(builder);
    tern_pattern_t *sequence = &builder->sequence;
    if (sequence->count == 1 && !builder->failed) {
        free(sequence->starts);
        return sequence->children;
    }
    tern_pattern_t *pattern = sequence->count && !builder->failed ? malloc(sizeof *pattern) : NULL;
    if (pattern) {
        *pattern = *sequence;
    } else {
        builder->failed |= sequence->count > 0;
        free_contents(sequence);
    }
    return pattern;
}
