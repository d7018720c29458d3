#include "opal/runtime/releases.h"

#define BEING_WRITTEN UINT64_MAX

void tern_releases_record(tern_releases_t *releases, tern_span_t span)
{
    const uint64_t place = atomic_fetch_add(&releases->count, 1);
    struct tern_release *entry = &releases->latest[place % TERN_RELEASES_KEPT];
    /* A writer from an earlier lap is still there. Readers will miss this number. */
    if (atomic_exchange(&entry->number, BEING_WRITTEN) == BEING_WRITTEN)
        return;
    entry->start = span.start;
    entry->end = span.end;
    entry->number = place + 1;
}

bool tern_releases_next(const tern_releases_t *releases, uint64_t *place, tern_span_t *span)
{
    const uint64_t count = tern_releases_count(releases);
    if (*place == count)
        return false;
    const struct tern_release *entry = &releases->latest[*place % TERN_RELEASES_KEPT];
    const uint64_t number = ++*place;
    const bool written = entry->number == number;
    *span = (tern_span_t){entry->start, entry->end};
    if (!written || entry->number != number) {
        *span = (tern_span_t){0, UINTPTR_MAX};
        *place = count;
    }
    return true;
}
