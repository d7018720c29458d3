/* The copy routines, at every size and alignment. */
#include "opal/class/copy.h"
#include "test/unit/harness/harness.h"

#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Up to here every size meets every alignment of the target; above, a few. */
    EXHAUSTIVE_BYTES = 520,
    MAX_BYTES = 8400,
    MARGIN = 2 * TERN_CACHE_LINE
};

typedef void copier_t(void *to, const void *from, size_t bytes);

static void check(copier_t *copy, size_t alignment, const char *from, size_t bytes)
{
    static alignas(TERN_CACHE_LINE) char target[MAX_BYTES + 3 * MARGIN];
    char *to = target + MARGIN + alignment;
    memset(to - MARGIN, GUARD, MARGIN + bytes + MARGIN);
    copy(to, from, bytes);
    REQUIRE(!memcmp(to, from, bytes) && is_all_guard(to - MARGIN, MARGIN) &&
                is_all_guard(to + bytes, MARGIN),
            "%zu bytes to alignment %zu are copied wrongly", bytes, alignment);
}

/* The source lies between pages that cannot be read, against the one and against the other. */
static void sweep(copier_t *copy)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t room = tern_round_up(MAX_BYTES + MARGIN, page);
    char *pages = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *source = pages + page;
    assert_return_code(mprotect(source, room, PROT_READ | PROT_WRITE), 0);
    memcpy(source, payload_numbered(0), room);

    for (size_t bytes = 0; bytes <= MAX_BYTES; bytes++) {
        const size_t stride = bytes <= EXHAUSTIVE_BYTES ? 1 : 31;
        for (size_t at = bytes % stride; at < TERN_CACHE_LINE; at += stride) {
            check(copy, at, source, bytes);
            check(copy, at, source + (at * 5 + bytes) % TERN_CACHE_LINE, bytes);
            check(copy, at, source + room - bytes, bytes);
        }
    }
    munmap(pages, room + 2 * page);
    copy(NULL, NULL, 0);
}

static void copy_plain(void *to, const void *from, size_t bytes)
{
    tern_copy(to, from, bytes);
}

static void copy_inward(void *to, const void *from, size_t bytes)
{
    tern_copy_inward(to, from, bytes);
}

static void copy_outward(void *to, const void *from, size_t bytes)
{
    tern_copy_outward(to, from, bytes, false);
}

static void copy_in_stream(void *to, const void *from, size_t bytes)
{
    tern_copy_outward(to, from, bytes, true);
}

/* The only one that does not take null pointers. */
static void copy_uncached(void *to, const void *from, size_t bytes)
{
    if (to)
        tern_copy_uncached(to, from, bytes);
}

static void plain(TERN_UNUSED void **state)
{
    sweep(copy_plain);
}

static void inward(TERN_UNUSED void **state)
{
    sweep(copy_inward);
}

static void outward(TERN_UNUSED void **state)
{
    sweep(copy_outward);
    sweep(copy_in_stream);
}

static void uncached(TERN_UNUSED void **state)
{
    sweep(copy_uncached);
}

SUBJECT(copy, CASE(plain), CASE(inward), CASE(outward), CASE(uncached))
