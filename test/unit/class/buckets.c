/* The bucket allocator. */
#include "opal/class/buckets.h"
#include "test/unit/harness/memory.h"

static tern_buckets_t buckets;

static int set_up(TERN_UNUSED void **state)
{
    memory_reset();
    tern_buckets_init(&buckets);
    return 0;
}

static int tear_down(TERN_UNUSED void **state)
{
    tern_buckets_destroy(&buckets);
    assert_no_leaks();
    return 0;
}

static void a_buffer_takes_under_twice_its_size(TERN_UNUSED void **state)
{
    for (size_t power = 16; power <= TERN_GIB / 2; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++)
            assert_in_range(tern_buckets_footprint(bytes), bytes, 2 * bytes - 1);
}

static void buffers_are_apart_and_go_back_when_trimmed(TERN_UNUSED void **state)
{
    char *buffers[20 * 3];
    size_t sizes[TERN_COUNT(buffers)];
    for (size_t i = 0; i < TERN_COUNT(buffers); i++) {
        sizes[i] = ((size_t)1 << i / 3) + i % 3 - 1;
        buffers[i] = tern_buckets_get(&buckets, sizes[i]);
        REQUIRE(buffers[i], "no buffer of %zu bytes", sizes[i]);
        memcpy(buffers[i], payload_numbered(i), sizes[i]);
    }
    for (size_t i = 0; i < TERN_COUNT(buffers); i++) {
        assert_memory_equal(buffers[i], payload_numbered(i), sizes[i]);
        tern_buckets_put(&buckets, buffers[i], sizes[i]);
        tern_buckets_trim(&buckets);
    }
    assert_int_equal(memory.mapped_bytes, 0);
}

static void a_buffer_is_reused_for_a_like_size(TERN_UNUSED void **state)
{
    void *buffer = tern_buckets_get(&buckets, 600);
    tern_buckets_put(&buckets, buffer, 600);
    memory_exhaust();
    assert_null(tern_buckets_get(&buckets, 1025));
    assert_ptr_equal(tern_buckets_get(&buckets, 1024), buffer);
}

static void too_large_a_buffer_is_refused(TERN_UNUSED void **state)
{
    assert_null(tern_buckets_get(&buckets, ((size_t)1 << TERN_BUCKET_MAX_LOG2) + 1));
    assert_null(tern_buckets_get(&buckets, SIZE_MAX));
}

static void the_sanitizer_sees_the_size_asked_for(TERN_UNUSED void **state)
{
#if TERN_ADDRESS_SANITIZER
    char *buffer = tern_buckets_get(&buckets, 601);
    assert_ptr_equal(__asan_region_is_poisoned(buffer, 1024), buffer + 601);
    tern_buckets_put(&buckets, buffer, 601);
    assert_true(__asan_address_is_poisoned(buffer));
#else
    print_message("skipped: needs --enable-sanitizer=address\n");
    skip();
#endif
}

#define WITH_BUCKETS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUBJECT(buckets, CASE(a_buffer_takes_under_twice_its_size),
        WITH_BUCKETS(buffers_are_apart_and_go_back_when_trimmed),
        WITH_BUCKETS(a_buffer_is_reused_for_a_like_size),
        WITH_BUCKETS(too_large_a_buffer_is_refused),
        WITH_BUCKETS(the_sanitizer_sees_the_size_asked_for))
