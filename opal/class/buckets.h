/* The bucket allocator: buffers of any size from one free list per power of two, so a buffer takes
 * under twice its size. Not thread-safe. */
#ifndef TERN_BUCKETS_H
#define TERN_BUCKETS_H

#include "opal/class/free_list.h"

enum {
    TERN_BUCKET_MIN_LOG2 = 4,
    TERN_BUCKET_MAX_LOG2 = 30
};

typedef struct tern_buckets {
    tern_free_list_t lists[TERN_BUCKET_MAX_LOG2 - TERN_BUCKET_MIN_LOG2 + 1];
} tern_buckets_t;

void tern_buckets_init(tern_buckets_t *buckets);
/* Frees every buffer, also those in use. */
void tern_buckets_destroy(tern_buckets_t *buckets);
void tern_buckets_trim(tern_buckets_t *buckets);

/* NULL when out of memory or above the largest bucket. */
void *tern_buckets_get(tern_buckets_t *buckets, size_t bytes);
/* `bytes` is what the buffer was asked for with. */
void tern_buckets_put(tern_buckets_t *buckets, void *buffer, size_t bytes);

/* The memory that a buffer of `bytes` takes. */
static inline size_t tern_buckets_footprint(size_t bytes)
{
    return (size_t)1 << tern_max(tern_log2_ceil(bytes), TERN_BUCKET_MIN_LOG2);
}

#endif
