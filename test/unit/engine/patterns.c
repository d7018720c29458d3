/* Patterns against a naive list of where each packed byte lies. */
#include "ompi/engine/pattern_builder.h"
#include "test/unit/harness/memory.h"

enum {
    MAX_BYTES = 1 << 17,
    /* Offsets stay within this of the buffer's address, on either side. */
    REACH = 1 << 18,
    MARGIN = 128,
};

typedef struct trial {
    dice_t dice;
    size_t bytes;
    ptrdiff_t places[MAX_BYTES];
} trial_t;

static trial_t trial;

static size_t below(size_t bound)
{
    return dice_below(&trial.dice, bound);
}

static size_t any_count(void)
{
    return below(DICE_PICK(&trial.dice, ((size_t[]){3, 6, 20, 300})) + 1);
}

static size_t any_block_bytes(void)
{
    return below(2) ? (size_t)1 << below(9)
                    : below(DICE_PICK(&trial.dice, ((size_t[]){9, 9, 40, 140, 300, 9000})));
}

/* The lowest place from `first` on, and the end of the highest. */
static void measure(size_t first, ptrdiff_t *low, ptrdiff_t *high)
{
    for (size_t i = first; i < trial.bytes; i++) {
        *low = i == first || trial.places[i] < *low ? trial.places[i] : *low;
        *high = i == first || trial.places[i] >= *high ? trial.places[i] + 1 : *high;
    }
}

/* Repeats the places from `first` on, without overlap, as often as there is room for. */
static size_t repeat_places(size_t first, size_t wanted, ptrdiff_t *stride)
{
    const size_t bytes = trial.bytes - first;
    ptrdiff_t low = 0;
    ptrdiff_t high = 0;
    measure(first, &low, &high);
    *stride = high - low + (ptrdiff_t)below(below(4) ? 9 : 100);
    size_t count = wanted ? 1 : 0;
    while (count < wanted && first + (count + 1) * bytes <= MAX_BYTES &&
           high + (ptrdiff_t)count * *stride <= REACH)
        count++;
    trial.bytes = first + count * bytes;
    for (size_t i = first + bytes; i < trial.bytes; i++)
        trial.places[i] = trial.places[i - bytes] + *stride;
    return count;
}

/* Returns the end of the blocks, which lie from `offset` up and may be listed in either order. */
static ptrdiff_t add_blocks(tern_pattern_builder_t *builder, ptrdiff_t offset, size_t bytes)
{
    if (trial.bytes + bytes > MAX_BYTES || offset + (ptrdiff_t)bytes > REACH)
        return offset;
    const size_t first = trial.bytes;
    for (size_t i = 0; i < bytes; i++)
        trial.places[trial.bytes++] = offset + (ptrdiff_t)i;
    ptrdiff_t stride;
    const size_t count = repeat_places(first, below(3) ? 1 : any_count(), &stride);
    const ptrdiff_t last = offset + (count ? (ptrdiff_t)(count - 1) * stride : 0);
    const bool backwards = dice_percent(&trial.dice, 20);
    for (size_t i = 0; backwards && i < count * bytes; i++)
        trial.places[first + i] = last - (ptrdiff_t)(i / bytes) * stride + (ptrdiff_t)(i % bytes);
    tern_pattern_add_blocks(builder, backwards ? last : offset, bytes, count,
                            backwards ? -stride : stride);
    return last + (ptrdiff_t)bytes;
}

// NOLINTNEXTLINE(misc-no-recursion): up to `depth`
static void add_anything(tern_pattern_builder_t *builder, ptrdiff_t offset, int depth)
{
    const size_t common_bytes = below(2) ? any_block_bytes() : 0;
    for (size_t left = 1 + any_count() / (size_t)(1 + 9 * depth); left; left--) {
        offset += (ptrdiff_t)below(3) * 4;
        if (!depth || below(3) == 0) {
            offset = add_blocks(builder, offset, common_bytes ? common_bytes : any_block_bytes());
            continue;
        }
        tern_pattern_builder_t body = {0};
        const size_t first = trial.bytes;
        ptrdiff_t stride;
        add_anything(&body, offset, depth - 1);
        const size_t count = repeat_places(first, any_count(), &stride);
        tern_pattern_add_loop(builder, &body, count, stride);
        measure(first, &(ptrdiff_t){0}, &offset);
    }
}

static size_t next_piece(size_t position, size_t longest)
{
    return tern_min(longest ? 1 + below(longest) : SIZE_MAX, trial.bytes - position);
}

/* Each piece is packed between guards, and must be the bytes at its places. */
static void check_packing(const tern_pattern_t *pattern, size_t longest)
{
    static char room[MARGIN + MAX_BYTES + MARGIN];
    const char *buffer = payload_numbered(0) + REACH;
    tern_pack_history_t history = {0};
    for (size_t position = 0, bytes; position < trial.bytes; position += bytes) {
        bytes = next_piece(position, longest);
        memset(room, GUARD, MARGIN + bytes + MARGIN);
        if (!longest && below(2))
            tern_pattern_gather(pattern, (uintptr_t)buffer, room + MARGIN);
        else
            tern_pattern_pack(pattern, (uintptr_t)buffer, position, room + MARGIN, bytes, &history);
        for (size_t i = 0; i < bytes; i++)
            REQUIRE(room[MARGIN + i] == buffer[trial.places[position + i]],
                    "byte %zu of the %zu from %zu is wrong", i, bytes, position);
        REQUIRE(is_all_guard(room, MARGIN) && is_all_guard(room + MARGIN + bytes, MARGIN),
                "packing %zu bytes from %zu wrote outside them", bytes, position);
    }
}

/* The message may stop early. Each piece comes from different noise, so overruns show. */
static void check_unpacking(const tern_pattern_t *pattern, size_t longest)
{
    static char found[2 * (REACH + MARGIN)];
    static char wanted[sizeof found];
    memset(found, GUARD, sizeof found);
    memset(wanted, GUARD, sizeof wanted);
    const size_t stop = below(2) ? trial.bytes : below(trial.bytes);
    for (size_t position = 0, bytes; position < stop; position += bytes) {
        const char *from = payload_numbered(1) + below(4096);
        bytes = next_piece(position, longest);
        tern_pattern_unpack(pattern, (uintptr_t)(found + sizeof found / 2), position, from, bytes);
        for (size_t i = 0; i < bytes; i++)
            (wanted + sizeof wanted / 2)[trial.places[position + i]] = from[i];
    }
    REQUIRE(memcmp(found, wanted, sizeof found) == 0, "pieces of up to %zu bytes", longest);
}

static void check(const tern_pattern_t *pattern)
{
    const tern_block_loops_t *best = tern_block_loops;
    const size_t longest[] = {0, 2 + trial.bytes / 500, 300, 40000};
    const size_t requests = memory.requests;
    REQUIRE(pattern->bytes == trial.bytes, "%zu bytes, not %zu", pattern->bytes, trial.bytes);
    for (size_t i = 0; i < 2 * TERN_COUNT(longest); i++) {
        tern_block_loops = i % 2 ? best : &tern_plain_block_loops;
        check_packing(pattern, longest[i / 2]);
        check_unpacking(pattern, longest[i / 2]);
    }
    REQUIRE(memory.requests == requests, "copying allocated memory");
}

static void run_trial(unsigned seed, bool short_of_memory)
{
    trial.dice = dice_seeded(seed);
    trial.bytes = 0;
    memory_reset();
    if (short_of_memory)
        memory_refuse(below(1 + any_count()), 1 + (unsigned)below(3));
    tern_pattern_builder_t builder = {0};
    add_anything(&builder, (ptrdiff_t)below(2000) - 1000, (int)below(2) * (int)below(4));
    tern_pattern_t *element = tern_pattern_finish(&builder);
    REQUIRE(element || !trial.bytes || memory.refusals, "no pattern");
    if (element) {
        check(element);
        ptrdiff_t stride;
        const size_t count = repeat_places(0, 1 + any_count() * (1 + below(4)), &stride);
        /* What is tuned for one stride must be right at any other. */
        tern_pattern_tune(element, stride + dice_percent(&trial.dice, 10));
        tern_pattern_t array;
        tern_pattern_repeat(&array, element, count, stride);
        check(&array);
    }
    tern_pattern_destroy(element);
    assert_no_leaks();
}

static void with_memory(unsigned seed)
{
    run_trial(seed, false);
}

static void short_of_memory(unsigned seed)
{
    run_trial(seed, true);
}

static void copies_what_the_reference_does(TERN_UNUSED void **state)
{
    for_each_seed(500, with_memory);
}

static void is_right_or_absent_when_allocations_fail(TERN_UNUSED void **state)
{
    for_each_seed(200, short_of_memory);
}

/* As with absolute addresses, of which some are on the stack and some are not. */
static void reaches_blocks_that_are_far_apart(TERN_UNUSED void **state)
{
    static const char fixed[] = "0123456789";
    const char local[] = "abcdefghij";
    tern_pattern_builder_t builder = {0};
    for (ptrdiff_t i = 0; i < 2; i++) {
        tern_pattern_add_blocks(&builder, (intptr_t)fixed + 2 * i, 2, 2, 5);
        tern_pattern_add_blocks(&builder, (intptr_t)local + 9 - i, 1, 3, -3);
    }
    tern_pattern_t *pattern = tern_pattern_finish(&builder);
    char packed[16] = {0};
    tern_pattern_gather(pattern, 0, packed);
    assert_string_equal(packed, "0156jgd2378ifc");
    tern_pattern_destroy(pattern);
}

static void equal_elements_that_touch_keep_one_size(TERN_UNUSED void **state)
{
    tern_pattern_builder_t builder = {0};
    tern_pattern_add_blocks(&builder, 0, 8, 2, 24);
    tern_pattern_add_blocks(&builder, 64, 16, 1, 0);
    tern_pattern_t *pattern = tern_pattern_finish(&builder);
    assert_int_equal(pattern->kind, TERN_LISTED);
    assert_memory_equal(pattern->offsets, ((int32_t[]){0, 24, 64, 72}), 4 * sizeof(int32_t));
    tern_pattern_destroy(pattern);
}

/* Long enough to go both through the stage and past it. */
static void packs_a_long_message(TERN_UNUSED void **state)
{
    enum {
        BLOCK = 24,
        COUNT = 30000
    };
    static char packed[BLOCK * COUNT];
    const tern_pattern_t pattern = tern_pattern_strided(0, BLOCK, COUNT, 2 * BLOCK);
    const char *buffer = payload_numbered(0);
    tern_pack_history_t history = {0};
    for (size_t at = 0; at < sizeof packed; at += COUNT)
        tern_pattern_pack(&pattern, (uintptr_t)buffer, at, packed + at, COUNT, &history);
    for (size_t i = 0; i < COUNT; i++)
        assert_memory_equal(packed + i * BLOCK, buffer + 2 * i * BLOCK, BLOCK);
}

SUBJECT(patterns, CASE(packs_a_long_message), CASE(reaches_blocks_that_are_far_apart),
        CASE(equal_elements_that_touch_keep_one_size), CASE(copies_what_the_reference_does),
        CASE(is_right_or_absent_when_allocations_fail))
