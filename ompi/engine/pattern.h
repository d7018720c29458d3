/* A pattern says where the bytes of a packed message lie in memory. It never changes, so threads
 * may share it, and any range of the packed bytes can be copied without what came before. */
#ifndef TERN_PATTERN_H
#define TERN_PATTERN_H

#include "ompi/engine/blocks.h"

typedef enum tern_pattern_kind {
    /* Parts of `part_bytes` each: */
    TERN_STRIDED,  /* blocks, `stride` apart */
    TERN_LISTED,   /* blocks at `offsets` */
    TERN_REPEATED, /* the only child again and again, `stride` apart */
    /* Parts that begin at `starts` in the packed bytes: */
    TERN_RAGGED,   /* blocks at `offsets` */
    TERN_SEQUENCE, /* one child each */
} tern_pattern_kind_t;

/* Neither a pattern nor any of its parts is empty. */
typedef struct tern_pattern {
    tern_pattern_kind_t kind;
    /* If not 0, a TERN_LISTED's `offsets` go on for so many copies of it, `stride` apart. */
    unsigned copies;
    size_t count; /* of parts */
    size_t bytes; /* of all parts together */
    size_t part_bytes;
    ptrdiff_t offset; /* from the buffer's address to where the parts are measured from */
    ptrdiff_t stride;
    int32_t *offsets;
    size_t *starts; /* with one more at the end, equal to `bytes` */
    struct tern_pattern *children;
    tern_sieve_t *sieve; /* optional, for copies of a list `stride` apart */
} tern_pattern_t;

static inline bool tern_pattern_has_equal_parts(const tern_pattern_t *pattern)
{
    return pattern->kind < TERN_RAGGED;
}

/* Where a part begins in the packed bytes. The part may be the one past the last. */
static inline size_t tern_pattern_start(const tern_pattern_t *pattern, size_t part)
{
    return tern_pattern_has_equal_parts(pattern) ? part * pattern->part_bytes
                                                 : pattern->starts[part];
}

static inline tern_pattern_t tern_pattern_strided(ptrdiff_t offset, size_t block_bytes,
                                                  size_t count, ptrdiff_t stride)
{
    return (tern_pattern_t){.kind = TERN_STRIDED,
                            .count = count,
                            .bytes = count * block_bytes,
                            .part_bytes = block_bytes,
                            .offset = offset,
                            .stride = stride};
}

/* Whether copies of a pattern, `stride` apart, make evenly spaced blocks. */
static inline bool tern_pattern_stays_strided(const tern_pattern_t *body, ptrdiff_t stride)
{
    return body->kind == TERN_STRIDED &&
           (body->count == 1 || body->stride * (ptrdiff_t)body->count == stride);
}

/* Makes `count` copies of a pattern for which that holds, in place. */
static inline void tern_pattern_lengthen(tern_pattern_t *strided, size_t count, ptrdiff_t stride)
{
    if (strided->count == 1)
        strided->stride = stride;
    strided->count *= count;
    strided->bytes *= count;
}

/* Makes `array` into `count` copies of `body`, `stride` apart. Unless it becomes TERN_STRIDED, it
 * refers to `body` or to its offsets. */
static inline void tern_pattern_repeat(tern_pattern_t *array, tern_pattern_t *body, size_t count,
                                       ptrdiff_t stride)
{
    if (tern_pattern_stays_strided(body, stride)) {
        *array = *body;
        tern_pattern_lengthen(array, count, stride);
    } else if (count <= body->copies && stride == body->stride) {
        *array = *body;
        array->copies = 0;
        array->sieve = NULL;
        array->count *= count;
        array->bytes *= count;
    } else {
        *array = (tern_pattern_t){.kind = TERN_REPEATED,
                                  .count = count,
                                  .bytes = count * body->bytes,
                                  .part_bytes = body->bytes,
                                  .stride = stride,
                                  .children = body};
    }
}

/* What packing has learnt about its target during one message. Starts zeroed. */
typedef struct tern_pack_history {
    uint64_t direct_ns;
    uint64_t staged_ns;
    size_t steps;
} tern_pack_history_t;

/* These copy `bytes`, at least one, from `position` in the packed message. The buffer's address is
 * an integer because it may be zero, with absolute offsets. */
void tern_pattern_pack(const tern_pattern_t *pattern, uintptr_t address, size_t position, void *to,
                       size_t bytes, tern_pack_history_t *history);
void tern_pattern_unpack(const tern_pattern_t *pattern, uintptr_t address, size_t position,
                         const void *from, size_t bytes);
/* Packs everything, for a target that is in this core's cache. */
void tern_pattern_gather(const tern_pattern_t *pattern, uintptr_t address, void *to);

#endif
