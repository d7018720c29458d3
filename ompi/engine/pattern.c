/* Walking a pattern: a range is a broken part, whole parts, and another broken part. */
#include "ompi/engine/pattern.h"

#include "ompi/engine/blocks.h"
#include "opal/class/copy.h"
#include "opal/runtime/clock.h"

#include <stdlib.h>

enum {
    /* An array of ragged records with up to so many blocks is copied one member at a time, by the
     * loop for that member's size. */
    MAX_COLUMNS = 16,
    /* The records of one such batch stay in the first cache from member to member. */
    BATCH_BYTES = 8192,

    /* Short blocks are gathered in the first cache and go on by tern_copy_outward. Where a distant
     * core has cached the target that is twice as fast, but elsewhere it costs up to a fifth.
     * So a long message times both ways. */
    STAGE_BYTES = 16384,
    UNSTAGED_PIECE_BYTES = 2048,
    TRIAL_INTERVAL = 16,

    /* Short loads keep few of another core's lines in flight, so unpacking asks for them a step
     * ahead. That takes 40% off a message of 8-byte blocks between distant cores. */
    READ_AHEAD_BYTES = 2048,
    /* With blocks of a line or more, it pays only in a long piece. */
    SHORT_PIECE_BYTES = 256,
    LONG_PIECE_BYTES = 16384,
};

static bool has_children(const tern_pattern_t *pattern)
{
    return pattern->kind == TERN_REPEATED || pattern->kind == TERN_SEQUENCE;
}

/* The part that holds a position, or the count for the very end. */
static size_t part_at(const tern_pattern_t *pattern, size_t position)
{
    if (tern_pattern_has_equal_parts(pattern))
        return position / pattern->part_bytes;
    size_t low = 0;
    for (size_t left = pattern->count + 1; left > 1; left -= left / 2)
        low += pattern->starts[low + left / 2] <= position ? left / 2 : 0;
    return low;
}

static uintptr_t address_of(const tern_pattern_t *pattern, uintptr_t address, size_t part)
{
    return address + (uintptr_t)pattern->offset +
           (pattern->offsets ? (uintptr_t)(ptrdiff_t)pattern->offsets[part]
                             : part * (uintptr_t)pattern->stride);
}

static const tern_pattern_t *child_of(const tern_pattern_t *pattern, size_t part)
{
    return &pattern->children[pattern->kind == TERN_SEQUENCE ? part : 0];
}

TERN_INLINE void copy_strided(char *packed, size_t packed_stride, uintptr_t address,
                              ptrdiff_t stride, size_t bytes, size_t count, bool packing)
{
    char *memory = (char *)address;
    if (packing)
        tern_block_loops->strided(packed, (ptrdiff_t)packed_stride, memory, stride, bytes, count);
    else
        tern_block_loops->strided(memory, stride, packed, (ptrdiff_t)packed_stride, bytes, count);
}

/* How many of `count` records of an array to copy by columns at a time; 0 if that would not pay. */
static size_t batch_of(const tern_pattern_t *array, size_t count)
{
    const tern_pattern_t *record = array->children;
    if (record->kind != TERN_RAGGED || record->count > tern_min(count, MAX_COLUMNS))
        return 0;
    const size_t span = tern_max(record->bytes, (size_t)labs(array->stride));
    const size_t batch = BATCH_BYTES >> tern_min(tern_log2_ceil(span), 31);
    return batch >= record->count ? batch : 0;
}

static void copy_columns(const tern_pattern_t *array, uintptr_t address, size_t count, char *packed,
                         bool packing)
{
    const tern_pattern_t *record = array->children;
    for (size_t i = 0; i < record->count; i++)
        copy_strided(packed + record->starts[i], record->bytes, address_of(record, address, i),
                     array->stride, record->starts[i + 1] - record->starts[i], count, packing);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the pattern, which its maker limits

static void copy_records(const tern_pattern_t *array, uintptr_t address, size_t count, char *packed,
                         bool packing);
static void copy_children(const tern_pattern_t *child, uintptr_t address, size_t count,
                          char *packed, bool packing);

TERN_INLINE void copy_parts(const tern_pattern_t *pattern, uintptr_t address, size_t first,
                            size_t count, char *packed, bool packing)
{
    const uintptr_t origin = address + (uintptr_t)pattern->offset;
    if (pattern->kind == TERN_STRIDED)
        copy_strided(packed, pattern->part_bytes, origin + first * (uintptr_t)pattern->stride,
                     pattern->stride, pattern->part_bytes, count, packing);
    else if (pattern->kind == TERN_LISTED)
        tern_block_loops->listed(packed, (char *)origin, pattern->offsets + first,
                                 pattern->part_bytes, count, packing);
    else if (pattern->kind == TERN_RAGGED)
        tern_block_loops->ragged(packed, (char *)origin, pattern->offsets + first,
                                 pattern->starts + first, count, packing);
    else if (pattern->kind == TERN_REPEATED)
        copy_records(pattern, origin + first * (uintptr_t)pattern->stride, count, packed, packing);
    else
        copy_children(pattern->children + first, origin, count, packed, packing);
}

static void copy_records(const tern_pattern_t *array, uintptr_t address, size_t count, char *packed,
                         bool packing)
{
    const tern_pattern_t *record = array->children;
    if (record->sieve && record->stride == array->stride && tern_block_loops->sieved) {
        const size_t group = record->sieve->records;
        const size_t sifted = count & ~(group - 1);
        tern_block_loops->sieved(packed, (char *)address_of(record, address, 0),
                                 (ptrdiff_t)group * array->stride, record->sieve,
                                 count >> tern_log2_ceil(group), packing);
        address += sifted * (uintptr_t)array->stride;
        packed += sifted * record->bytes;
        count -= sifted;
    }
    const size_t batch = batch_of(array, count);
    const size_t copies = record->copies && record->stride == array->stride ? record->copies : 1;
    while (count) {
        const size_t step = tern_min(batch ? batch : copies, count);
        if (batch)
            copy_columns(array, address, step, packed, packing);
        else
            copy_parts(record, address, 0, step * record->count, packed, packing);
        address += step * (uintptr_t)array->stride;
        packed += step * record->bytes;
        count -= step;
    }
}

static void copy_children(const tern_pattern_t *child, uintptr_t address, size_t count,
                          char *packed, bool packing)
{
    for (; count; count--, packed += child++->bytes)
        copy_parts(child, address, 0, child->count, packed, packing);
}

static void copy_range(const tern_pattern_t *pattern, uintptr_t address, size_t position,
                       char *packed, size_t bytes, bool packing);

static void copy_within_part(const tern_pattern_t *pattern, uintptr_t address, size_t part,
                             size_t skipped, char *packed, size_t bytes, bool packing)
{
    address = address_of(pattern, address, part);
    if (has_children(pattern))
        copy_range(child_of(pattern, part), address, skipped, packed, bytes, packing);
    else if (packing)
        tern_copy(packed, (char *)(address + skipped), bytes);
    else
        tern_copy((char *)(address + skipped), packed, bytes);
}

static void copy_range(const tern_pattern_t *pattern, uintptr_t address, size_t position,
                       char *packed, size_t bytes, bool packing)
{
    size_t first = part_at(pattern, position);
    const size_t last = part_at(pattern, position + bytes);
    const size_t skipped = position - tern_pattern_start(pattern, first);
    if (skipped) {
        const size_t head = tern_min(tern_pattern_start(pattern, first + 1) - position, bytes);
        copy_within_part(pattern, address, first++, skipped, packed, head, packing);
        packed += head;
        bytes -= head;
    }
    if (first < last) {
        const size_t whole = tern_pattern_start(pattern, last) - tern_pattern_start(pattern, first);
        copy_parts(pattern, address, first, last - first, packed, packing);
        packed += whole;
        bytes -= whole;
    }
    if (bytes)
        copy_within_part(pattern, address, last, 0, packed, bytes, packing);
}

// NOLINTEND(misc-no-recursion)

TERN_INLINE void copy(const tern_pattern_t *pattern, uintptr_t address, size_t position,
                      char *packed, size_t bytes, bool packing)
{
    if (bytes == pattern->bytes)
        copy_parts(pattern, address, 0, pattern->count, packed, packing);
    else
        copy_range(pattern, address, position, packed, bytes, packing);
}

void tern_pattern_gather(const tern_pattern_t *pattern, uintptr_t address, void *to)
{
    copy_parts(pattern, address, 0, pattern->count, to, true);
}

/* Judges by the first run of blocks. */
static bool has_blocks_below(const tern_pattern_t *pattern, size_t bytes)
{
    while (has_children(pattern))
        pattern = pattern->children;
    return pattern->bytes < pattern->count * bytes;
}

/* The way that was faster last time, and now and then the other. */
static bool goes_direct(tern_pack_history_t *history)
{
    const bool faster = history->direct_ns < history->staged_ns;
    return faster != (history->steps++ % TRIAL_INTERVAL == TRIAL_INTERVAL - 1);
}

static TERN_NOINLINE void pack_in_steps(const tern_pattern_t *pattern, uintptr_t address,
                                        size_t position, char *to, size_t bytes,
                                        tern_pack_history_t *history)
{
    _Alignas(TERN_CACHE_LINE) char stage[STAGE_BYTES];
    const bool timed =
        bytes >= STAGE_BYTES && pattern->bytes >= (size_t)TRIAL_INTERVAL * STAGE_BYTES;
    uint64_t now_ns = timed ? tern_now_ns() : 0;
    for (size_t at = 0; at < bytes; at += STAGE_BYTES) {
        const size_t step = tern_min(bytes - at, STAGE_BYTES);
        const bool direct = timed && goes_direct(history);
        copy(pattern, address, position + at, direct ? to + at : stage, step, true);
        if (!direct)
            tern_copy_outward(to + at, stage, step, true);
        if (timed && step == STAGE_BYTES) {
            const uint64_t began_ns = now_ns;
            now_ns = tern_now_ns();
            *(direct ? &history->direct_ns : &history->staged_ns) = now_ns - began_ns;
        }
    }
}

void tern_pattern_pack(const tern_pattern_t *pattern, uintptr_t address, size_t position, void *to,
                       size_t bytes, tern_pack_history_t *history)
{
    if (bytes > UNSTAGED_PIECE_BYTES && has_blocks_below(pattern, STAGE_BYTES / 2))
        pack_in_steps(pattern, address, position, to, bytes, history);
    else
        copy(pattern, address, position, to, bytes, true);
}

static TERN_NOINLINE void unpack_reading_ahead(const tern_pattern_t *pattern, uintptr_t address,
                                               size_t position, const char *from, size_t bytes)
{
    for (size_t at = 0, asked = 0; at < bytes; at += READ_AHEAD_BYTES) {
        for (; asked < tern_min(at + 2 * (size_t)READ_AHEAD_BYTES, bytes); asked += TERN_CACHE_LINE)
            __builtin_prefetch(from + asked);
        copy(pattern, address, position + at, (char *)from + at,
             tern_min(bytes - at, READ_AHEAD_BYTES), false);
    }
}

void tern_pattern_unpack(const tern_pattern_t *pattern, uintptr_t address, size_t position,
                         const void *from, size_t bytes)
{
    if (bytes > SHORT_PIECE_BYTES &&
        (bytes >= LONG_PIECE_BYTES || has_blocks_below(pattern, TERN_CACHE_LINE)))
        unpack_reading_ahead(pattern, address, position, from, bytes);
    else
        copy(pattern, address, position, (char *)from, bytes, false);
}
