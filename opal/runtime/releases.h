/* A journal of the memory that the process gives back to the kernel. It is written from inside
 * munmap and its like, on any thread, so writing takes no lock and no memory. Each reader keeps
 * its own place. A zeroed journal is empty. */
#ifndef TERN_RELEASES_H
#define TERN_RELEASES_H

#include "opal/class/compiler.h"

#include <stdatomic.h>

enum {
    TERN_RELEASES_KEPT = 1024
};

typedef struct tern_span {
    uintptr_t start;
    uintptr_t end;
} tern_span_t;

typedef struct tern_releases {
    _Atomic uint64_t count;
    struct tern_release {
        _Atomic uint64_t number; /* from 1; says which release the other two describe */
        _Atomic uintptr_t start;
        _Atomic uintptr_t end;
    } latest[TERN_RELEASES_KEPT];
} tern_releases_t;

static inline bool tern_spans_overlap(tern_span_t a, tern_span_t b)
{
    return a.start < b.end && b.start < a.end;
}

/* The place of a reader that has read everything. */
static inline uint64_t tern_releases_count(const tern_releases_t *releases)
{
    return atomic_load_explicit(&releases->count, memory_order_acquire);
}

void tern_releases_record(tern_releases_t *releases, tern_span_t span);

/* Reads the release at `place` and moves on; false when there is none. In place of releases that
 * can no longer be read, it gives the whole address space. */
bool tern_releases_next(const tern_releases_t *releases, uint64_t *place, tern_span_t *span);

#endif
