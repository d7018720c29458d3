/* The registration cache and the journal of releases, over a device that only keeps count. */
#include "opal/runtime/registrations.h"
#include "test/udp/messages.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    PAGE = 4096,
    PAGES = 64,
    BASE = 1 << 20,
    READ = 1,
    WRITE = 2,
};

typedef struct pinned {
    size_t bytes;
    unsigned generations[PAGES]; /* of the pages when they were pinned */
} pinned_t;

static struct fixture {
    tern_releases_t releases;
    tern_registrations_t cache;
    unsigned generations[PAGES];
    size_t pinned_count;
    size_t pinned_bytes;
    size_t limit_bytes;
    int error; /* at the limit */
} the;

static void *pin(TERN_UNUSED void *context, TERN_UNUSED void *base, size_t bytes,
                 TERN_UNUSED unsigned access)
{
    if (the.pinned_bytes + bytes > the.limit_bytes) {
        errno = the.error;
        return NULL;
    }
    pinned_t *pinned = malloc(sizeof *pinned);
    assert_non_null(pinned);
    pinned->bytes = bytes;
    memcpy(pinned->generations, the.generations, sizeof the.generations);
    the.pinned_count++;
    the.pinned_bytes += bytes;
    return pinned;
}

static void unpin(TERN_UNUSED void *context, void *pinned)
{
    the.pinned_count--;
    the.pinned_bytes -= ((pinned_t *)pinned)->bytes;
    free(pinned);
}

static void begin(const tern_releases_t *releases, size_t idle_bytes)
{
    the = (struct fixture){.limit_bytes = SIZE_MAX, .error = ENOMEM};
    tern_registrations_init(&the.cache,
                            &(tern_registrations_config_t){pin, unpin, NULL, releases, idle_bytes});
}

static int prepare(TERN_UNUSED void **state)
{
    begin(&the.releases, SIZE_MAX);
    return 0;
}

static int finish(TERN_UNUSED void **state)
{
    tern_registrations_destroy(&the.cache);
    return the.pinned_count != 0;
}

static tern_registration_t *acquire(size_t offset, size_t bytes, unsigned access)
{
    return tern_registrations_acquire(&the.cache, (void *)(BASE + offset), bytes, access);
}

/* Whether a short use of the memory finds it in the cache. */
static bool hits(size_t offset, size_t bytes, unsigned access)
{
    const uint64_t before = the.cache.hits;
    tern_registration_t *registration = acquire(offset, bytes, access);
    assert_non_null(registration);
    tern_registrations_release(&the.cache, registration);
    return the.cache.hits > before;
}

static void unmap(size_t page, size_t count)
{
    for (size_t i = page; i < page + count && i < PAGES; i++)
        the.generations[i]++;
    tern_releases_record(&the.releases,
                         (tern_span_t){BASE + page * PAGE, BASE + (page + count) * PAGE});
}

static void only_covered_bytes_and_access_hit(TERN_UNUSED void **state)
{
    assert_false(hits(100, 1000, READ));
    assert_true(hits(100, 1000, READ));
    assert_true(hits(200, 900, 0));
    assert_false(hits(99, 10, READ));
    assert_false(hits(1000, 101, READ));
    assert_false(hits(100, 1000, READ | WRITE));
    assert_true(hits(100, 1000, WRITE));
}

static void a_release_evicts_what_it_touches(TERN_UNUSED void **state)
{
    hits(0, PAGE, READ);
    hits(0, 4 * PAGE, READ);
    hits(2 * PAGE, PAGE, WRITE);
    unmap(1, 1);
    tern_registrations_sweep(&the.cache);
    assert_int_equal(the.pinned_count, 2);
    assert_true(hits(0, PAGE, READ));
    assert_true(hits(2 * PAGE, PAGE, WRITE));
    assert_false(hits(3 * PAGE, PAGE, READ));
}

static void released_memory_in_use_stays_pinned_but_hidden(TERN_UNUSED void **state)
{
    tern_registration_t *held = acquire(0, PAGE, READ);
    unmap(0, 1);
    assert_false(hits(0, PAGE, READ));
    assert_int_equal(the.pinned_count, 2);
    tern_registrations_release(&the.cache, held);
    assert_int_equal(the.pinned_count, 1);
    assert_true(hits(0, PAGE, READ));
}

static void too_many_releases_evict_everything(TERN_UNUSED void **state)
{
    hits(0, PAGE, READ);
    for (int i = 0; i < TERN_RELEASES_KEPT; i++)
        unmap(9, 1);
    assert_true(hits(0, PAGE, READ));
    for (int i = 0; i <= TERN_RELEASES_KEPT; i++)
        unmap(9, 1);
    assert_false(hits(0, PAGE, READ));
}

static void nothing_is_kept_without_a_journal(TERN_UNUSED void **state)
{
    begin(NULL, SIZE_MAX);
    assert_non_null(acquire(0, PAGE, READ));
    assert_false(hits(0, PAGE, READ));
    assert_int_equal(the.pinned_count, 1);
}

static void the_least_recently_used_goes_first(TERN_UNUSED void **state)
{
    begin(&the.releases, 2 * PAGE);
    hits(0, PAGE, READ);
    hits(PAGE, PAGE, READ);
    hits(0, PAGE, READ);
    hits(2 * PAGE, PAGE, READ);
    hits(8 * PAGE, 3 * PAGE, READ);
    assert_int_equal(the.pinned_bytes, 2 * PAGE);
    assert_true(hits(0, PAGE, READ));
    assert_true(hits(2 * PAGE, PAGE, READ));
}

static void a_limit_evicts_before_it_fails(TERN_UNUSED void **state)
{
    the.limit_bytes = 3 * PAGE;
    hits(0, 2 * PAGE, READ);
    the.error = EFAULT;
    assert_null(acquire(4 * PAGE, 2 * PAGE, READ));
    assert_int_equal(the.pinned_count, 1);
    the.error = ENOMEM;
    assert_non_null(acquire(4 * PAGE, 2 * PAGE, READ));
    assert_null(acquire(8 * PAGE, 2 * PAGE, READ));
    assert_int_equal(errno, ENOMEM);
}

static void more_can_be_in_use_than_can_be_kept(TERN_UNUSED void **state)
{
    tern_registration_t *held[TERN_MAX_CACHED_REGISTRATIONS + 10];
    for (size_t i = 0; i < TERN_COUNT(held); i++)
        assert_non_null(held[i] = acquire(i, 1, READ));
    for (size_t i = 0; i < TERN_COUNT(held); i++)
        tern_registrations_release(&the.cache, held[i]);
    assert_int_equal(the.pinned_count, TERN_MAX_CACHED_REGISTRATIONS);
}

static void random_use_never_meets_stale_pages(TERN_UNUSED void **state)
{
    begin(&the.releases, 200 * PAGE);
    tern_registration_t *held[8] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 100000; step++) {
        const size_t offset = tern_random(&seed) % ((PAGES - 8) * PAGE);
        const size_t bytes = 1 + tern_random(&seed) % (8 * PAGE);
        const unsigned access = tern_random(&seed) % 4;
        if (tern_random_chance(&seed, 0.05))
            unmap(tern_random(&seed) % PAGES, 1 + tern_random(&seed) % 3);
        tern_registration_t **slot = &held[tern_random(&seed) % TERN_COUNT(held)];
        if (*slot)
            tern_registrations_release(&the.cache, *slot);
        const tern_registration_t *got = *slot = acquire(offset, bytes, access);
        assert_true(got->span.start <= BASE + offset && got->span.end >= BASE + offset + bytes);
        assert_int_equal(got->access & access, access);
        for (size_t page = offset / PAGE; page <= (offset + bytes - 1) / PAGE; page++)
            assert_int_equal(((pinned_t *)got->handle)->generations[page], the.generations[page]);
        assert_true(the.cache.idle_bytes <= 200 * PAGE);
    }
    assert_true(the.cache.hits > 10000);
}

enum {
    WRITERS = 3,
    WRITES = 100000
};

static void *write_releases(void *first)
{
    for (uintptr_t start = (uintptr_t)first; start <= WRITERS * WRITES; start += WRITERS)
        tern_releases_record(&the.releases, (tern_span_t){start, 2 * start});
    return NULL;
}

static void concurrent_releases_are_never_torn(TERN_UNUSED void **state)
{
    pthread_t writers[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_releases, (void *)(i + 1)), 0);
    size_t torn = 0;
    tern_span_t span;
    for (uint64_t place = 0; place < WRITERS * WRITES;)
        if (tern_releases_next(&the.releases, &place, &span))
            torn += span.end != (span.start ? 2 * span.start : UINTPTR_MAX);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(torn, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, prepare, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_covered_bytes_and_access_hit),
        TEST(a_release_evicts_what_it_touches),
        TEST(released_memory_in_use_stays_pinned_but_hidden),
        TEST(too_many_releases_evict_everything),
        TEST(nothing_is_kept_without_a_journal),
        TEST(the_least_recently_used_goes_first),
        TEST(a_limit_evicts_before_it_fails),
        TEST(more_can_be_in_use_than_can_be_kept),
        TEST(random_use_never_meets_stale_pages),
        TEST(concurrent_releases_are_never_torn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
