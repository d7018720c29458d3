/* Packed records, and the window that they are written through. */
#include "opal/mca/btl/records.h"
#include "test/unit/harness/harness.h"

#include <stdalign.h>

enum {
    ROOM_BYTES = 1024,
    /* Prefetches reach this far. */
    MEMORY_BYTES = 2 * ROOM_BYTES
};

static alignas(uint64_t) char room[MEMORY_BYTES];
static _Atomic uint32_t asleep;

static tern_window_t open_window(void)
{
    memset(room, GUARD, sizeof room);
    asleep = 0;
    return (tern_window_t){.next = room,
                           .last = room + ROOM_BYTES - TERN_MAX_PLAIN_RECORD_BYTES,
                           .reader_asleep = &asleep};
}

static void records_of_each_size_fill_a_window_and_read_back(TERN_UNUSED void **state)
{
    for (size_t bytes = 0; bytes <= TERN_SMALL_COPY_BYTES; bytes++) {
        tern_window_t window = open_window();
        uint32_t count = 0;
        for (; tern_window_takes(&window, bytes); count++)
            tern_window_append(&window, ~count, 255, count, payload_numbered(count), bytes);
        assert_true(window.next >= window.last);
        assert_true(is_all_guard(room + ROOM_BYTES, MEMORY_BYTES - ROOM_BYTES));

        char *next = room;
        for (uint32_t i = 0; i < count; i++, next = tern_record_end(next, bytes)) {
            const uint64_t control = tern_record_peek(next);
            assert_int_equal((uint32_t)control, ~i);
            assert_int_equal((uint8_t)(control >> 32), 255);
            assert_int_equal(tern_record_body_bytes(control), bytes);
            assert_int_equal(((tern_record_t *)next)->word, i);
            assert_memory_equal(((tern_record_t *)next)->body, payload_numbered(i), bytes);
        }
        assert_int_equal(tern_record_peek(next), 0);
    }
}

static void a_record_of_zeros_is_still_seen(TERN_UNUSED void **state)
{
    tern_window_t window = open_window();
    tern_window_append(&window, 0, 0, 0, NULL, 0);
    assert_int_not_equal(tern_record_peek(room), 0);
}

static void a_window_says_what_needs_a_call(TERN_UNUSED void **state)
{
    assert_false(tern_window_takes(&(tern_window_t){0}, 0));
    tern_window_t window = open_window();
    assert_true(tern_window_takes(&window, TERN_SMALL_COPY_BYTES));
    assert_false(tern_window_takes(&window, TERN_SMALL_COPY_BYTES + 1));
    assert_false(tern_window_append(&window, 0, 0, 0, NULL, 0));
    asleep = 1;
    assert_true(tern_window_append(&window, 0, 0, 0, NULL, 0));
}

SUBJECT(records, CASE(records_of_each_size_fill_a_window_and_read_back),
        CASE(a_record_of_zeros_is_still_seen), CASE(a_window_says_what_needs_a_call))
