#include "opal/reliable/chunk.h"

enum {
    SMALLEST_FOOTPRINT = 2048
};

tern_chunk_t *tern_chunk_get(tern_chunk_pool_t *pool, uint64_t start, size_t bytes)
{
    size_t needed = sizeof(tern_chunk_t) + tern_min(bytes, TERN_MAX_CHUNK_BYTES);
    size_t footprint = tern_buckets_footprint(tern_max(needed, SMALLEST_FOOTPRINT));
    tern_chunk_t *chunk = tern_buckets_get(&pool->buckets, footprint);
    if (!chunk) {
        pool->out_of_memory = true;
        return NULL;
    }
    *chunk = (tern_chunk_t){.start = start, .capacity = (uint32_t)(footprint - sizeof *chunk)};
    pool->used_bytes += footprint;
    return chunk;
}

tern_chunk_t *tern_chunk_put(tern_chunk_pool_t *pool, tern_chunk_t *chunk)
{
    tern_chunk_t *next = chunk->next;
    size_t footprint = sizeof *chunk + chunk->capacity;
    pool->used_bytes -= footprint;
    tern_buckets_put(&pool->buckets, chunk, footprint);
    return next;
}

void tern_chunk_put_all(tern_chunk_pool_t *pool, tern_chunk_t *first)
{
    while (first)
        first = tern_chunk_put(pool, first);
}
