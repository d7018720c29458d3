#include "opal/runtime/registrations.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void tern_registrations_init(tern_registrations_t *cache, const tern_registrations_config_t *config)
{
    memset(cache, 0, offsetof(tern_registrations_t, index));
    cache->config = *config;
    cache->place = config->releases ? tern_releases_count(config->releases) : 0;
    tern_list_init(&cache->idle);
    tern_list_init(&cache->busy);
}

static tern_registration_t *registration_at(tern_link_t *link)
{
    return TERN_CONTAINER(link, tern_registration_t, link);
}

static size_t bytes_of(const tern_registration_t *registration)
{
    return registration->span.end - registration->span.start;
}

/* How many indexed registrations start at or before `address`. */
static size_t count_up_to(const tern_registrations_t *cache, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = cache->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (cache->index[middle]->span.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void shift_index(tern_registrations_t *cache, size_t from, size_t to)
{
    memmove(&cache->index[to], &cache->index[from], (cache->count - from) * sizeof(void *));
    cache->count = cache->count - from + to;
}

static void unpin(tern_registrations_t *cache, tern_registration_t *registration)
{
    tern_list_remove(&registration->link);
    cache->config.unpin(cache->config.context, registration->handle);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that what is idle is indexed */
    free(registration);
}

/* One that is in use stays pinned until its last user is done. */
static void forget(tern_registrations_t *cache, size_t at)
{
    tern_registration_t *registration = cache->index[at];
    shift_index(cache, at + 1, at);
    if (!cache->count)
        cache->longest_bytes = 0;
    registration->indexed = false;
    if (!registration->users) {
        cache->idle_bytes -= bytes_of(registration);
        unpin(cache, registration);
    }
}

static bool evict_oldest(tern_registrations_t *cache)
{
    if (tern_list_is_empty(&cache->idle))
        return false;
    size_t at = count_up_to(cache, registration_at(cache->idle.next)->span.start) - 1;
    while (&cache->index[at]->link != cache->idle.next)
        at--;
    forget(cache, at);
    return true;
}

bool tern_registrations_evict_idle(tern_registrations_t *cache)
{
    bool evicted = false;
    while (evict_oldest(cache))
        evicted = true;
    return evicted;
}

void tern_registrations_destroy(tern_registrations_t *cache)
{
    tern_registrations_evict_idle(cache);
    TERN_LIST_EACH (link, &cache->busy)
        unpin(cache, registration_at(link));
}

/* Whether the registration before index `at`, or an earlier one, can extend to `address`. */
static bool may_reach(const tern_registrations_t *cache, size_t at, uintptr_t address)
{
    return at && cache->index[at - 1]->span.start + cache->longest_bytes >= address;
}

void tern_registrations_sweep(tern_registrations_t *cache)
{
    const tern_releases_t *releases = cache->config.releases;
    for (tern_span_t gone; releases && tern_releases_next(releases, &cache->place, &gone);)
        for (size_t at = count_up_to(cache, gone.end); may_reach(cache, at, gone.start); at--)
            if (tern_spans_overlap(cache->index[at - 1]->span, gone))
                forget(cache, at - 1);
}

static tern_registration_t *find(const tern_registrations_t *cache, tern_span_t span,
                                 unsigned access)
{
    for (size_t at = count_up_to(cache, span.start); may_reach(cache, at, span.end); at--) {
        tern_registration_t *candidate = cache->index[at - 1];
        if (candidate->span.end >= span.end && (candidate->access & access) == access)
            return candidate;
    }
    return NULL;
}

static void add_to_index(tern_registrations_t *cache, tern_registration_t *registration)
{
    if (cache->count == TERN_COUNT(cache->index) && !evict_oldest(cache))
        return;
    const size_t at = count_up_to(cache, registration->span.start);
    shift_index(cache, at, at + 1);
    cache->index[at] = registration;
    cache->longest_bytes = tern_max(cache->longest_bytes, bytes_of(registration));
    registration->indexed = true;
}

static tern_registration_t *pin(tern_registrations_t *cache, tern_span_t span, unsigned access)
{
    const tern_registrations_config_t *config = &cache->config;
    tern_registration_t *registration = malloc(sizeof *registration);
    if (!registration)
        return NULL;
    *registration = (tern_registration_t){.span = span, .access = access};
    /* Making room does not help memory of a kind that cannot be pinned. */
    do
        registration->handle =
            config->pin(config->context, (void *)span.start, bytes_of(registration), access);
    while (!registration->handle && errno != EFAULT && tern_registrations_evict_idle(cache));
    if (!registration->handle) {
        free(registration);
        return NULL;
    }
    cache->pins++;
    if (config->releases)
        add_to_index(cache, registration);
    return registration;
}

tern_registration_t *tern_registrations_acquire(tern_registrations_t *cache, void *base,
                                                size_t bytes, unsigned access)
{
    const tern_span_t span = {(uintptr_t)base, (uintptr_t)base + bytes};
    tern_registrations_sweep(cache);
    tern_registration_t *registration = find(cache, span, access);
    if (registration) {
        cache->hits++;
        cache->idle_bytes -= registration->users ? 0 : bytes_of(registration);
        tern_list_remove(&registration->link);
    } else {
        registration = pin(cache, span, access);
        if (!registration)
            return NULL;
    }
    registration->users++;
    tern_list_append(&cache->busy, &registration->link);
    return registration;
}

void tern_registrations_release(tern_registrations_t *cache, tern_registration_t *registration)
{
    if (--registration->users)
        return;
    if (!registration->indexed) {
        unpin(cache, registration);
        return;
    }
    tern_list_remove(&registration->link);
    /* One that can never be kept goes first, and alone. */
    const bool fits = bytes_of(registration) <= cache->config.idle_bytes;
    tern_list_append(fits ? &cache->idle : cache->idle.next, &registration->link);
    cache->idle_bytes += bytes_of(registration);
    while (cache->idle_bytes > cache->config.idle_bytes)
        evict_oldest(cache);
}
