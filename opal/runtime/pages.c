#include "opal/runtime/pages.h"

#include <fcntl.h>

#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel's PAGEMAP_SCAN interface, which the supported distributions' headers predate. */
typedef struct scan {
    uint64_t size, flags, start, end, walk_end, results, result_count, max_pages;
    uint64_t inverted, required, any_of, reported;
} scan_t;

#define SCAN_PAGES _IOWR('f', 16, scan_t)
enum {
    PAGE_IS_HUGE = 1 << 6,
    SAMPLE_LOG2 = 16,
    USES_PER_ANSWER = 32
};

static bool ask_kernel(int fd, uintptr_t address)
{
    uint64_t result[3];
    scan_t scan = {
        .size = sizeof scan,
        .start = address,
        .end = address + (1U << SAMPLE_LOG2),
        .results = (uintptr_t)result,
        .result_count = 1,
        .required = PAGE_IS_HUGE,
        .reported = PAGE_IS_HUGE,
    };
    return ioctl(fd, SCAN_PAGES, &scan) > 0;
}

bool tern_pages_are_huge(tern_pages_t *pages, const void *memory, size_t bytes)
{
    if (!pages->opened) {
        pages->fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
        pages->opened = true;
    }
    const uintptr_t address = ((uintptr_t)memory + bytes / 2) >> SAMPLE_LOG2 << SAMPLE_LOG2;
    const size_t slot =
        (size_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % TERN_COUNT(pages->known);
    if (pages->known[slot].address != address) {
        pages->known[slot].address = address;
        pages->known[slot].uses = 0;
    }
    /* Memory that has never been written is on no page at all, hence the early second look. */
    const unsigned uses = pages->known[slot].uses++;
    if (uses == 1 || uses % USES_PER_ANSWER == 0) {
        pages->known[slot].huge = pages->fd >= 0 && ask_kernel(pages->fd, address);
    }
    return pages->known[slot].huge;
}

void tern_pages_close(tern_pages_t *pages)
{
    if (pages->opened && pages->fd >= 0)
        close(pages->fd);
}
