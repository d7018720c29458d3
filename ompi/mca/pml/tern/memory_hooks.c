#include "ompi/mca/pml/tern/pml.h"

#include "ompi/mca/pml/tern/memory_hooks.h"
#include "opal/mca/memory/base/base.h"
#include "opal/memoryhooks/memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* Larger than any block that glibc keeps for itself when it is freed. */
#define MAPPED_BLOCK_BYTES (33 * TERN_MIB)

static tern_releases_t releases;
static size_t page_bytes;
static bool asked;
static bool opened;
static bool working;

static void on_release(void *base, size_t bytes, TERN_UNUSED void *context,
                       TERN_UNUSED bool from_allocator)
{
    const uintptr_t start = (uintptr_t)base;
    tern_releases_record(&releases, (tern_span_t){start, tern_round_up(start + bytes, page_bytes)});
}

/* An older kernel lets a fork part the process from its pinned pages. */
static void on_fork(void)
{
    tern_releases_record(&releases, (tern_span_t){0, UINTPTR_MAX});
}

static bool was_recorded(uint64_t *place, uintptr_t address)
{
    bool found = false;
    for (tern_span_t span; tern_releases_next(&releases, place, &span);) {
        found |= tern_spans_overlap(span, (tern_span_t){address, address + 1});
    }
    return found;
}

static bool system_calls_are_seen(void)
{
    void *page = mmap(NULL, page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        return false;
    }
    uint64_t place = tern_releases_count(&releases);
    madvise(page, page_bytes, MADV_DONTNEED);
    const bool seen = was_recorded(&place, (uintptr_t)page);
    munmap(page, page_bytes);
    return seen && was_recorded(&place, (uintptr_t)page);
}

/* An allocator may unmap by a way that the hooks do not cover. */
static bool allocator_is_seen(void)
{
    void *volatile block = malloc(MAPPED_BLOCK_BYTES);
    const uintptr_t page = tern_round_up((uintptr_t)block, page_bytes);
    uint64_t place = tern_releases_count(&releases);
    free(block);
    const bool still_mapped = msync((void *)page, page_bytes, MS_ASYNC) == 0;
    return still_mapped || was_recorded(&place, page);
}

const tern_releases_t *tern_memory_hooks_watch(TERN_UNUSED void *context)
{
    if (!asked) {
        asked = true;
        page_bytes = (size_t)sysconf(_SC_PAGESIZE);
        opened = mca_base_framework_open(&opal_memory_base_framework, 0) == OPAL_SUCCESS;
        working = opened && opal_mem_hooks_register_release(on_release, NULL) == OPAL_SUCCESS &&
                  system_calls_are_seen() && allocator_is_seen() &&
                  pthread_atfork(NULL, on_fork, NULL) == 0;
        if (!working) {
            tern_log(&tern_pml.log, TERN_LOG_SUMMARY,
                     "Open MPI's memory hooks do not work here, so no registration is cached");
        }
    }
    return working ? &releases : NULL;
}

void tern_memory_hooks_stop(void)
{
    if (opened) {
        opal_mem_hooks_unregister_release(on_release);
        mca_base_framework_close(&opal_memory_base_framework);
    }
    asked = opened = working = false;
}
