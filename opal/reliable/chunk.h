/* Buffers that hold a stretch of a byte stream, from a pool that all peers share. */
#ifndef TERN_RELIABLE_CHUNK_H
#define TERN_RELIABLE_CHUNK_H

#include "opal/class/buckets.h"

typedef struct tern_chunk {
    struct tern_chunk *next;
    uint64_t start; /* the stream offset of data[0] */
    uint32_t bytes;
    uint32_t capacity;
    char data[];
} tern_chunk_t;

enum {
    TERN_MAX_CHUNK_BYTES = 65536 - sizeof(tern_chunk_t)
};

typedef struct tern_chunk_pool {
    tern_buckets_t buckets;
    size_t used_bytes;
    size_t limit_bytes; /* for the pool's users to respect where they can */
    bool out_of_memory; /* set for good by a failed allocation */
} tern_chunk_pool_t;

static inline uint64_t tern_chunk_end(const tern_chunk_t *chunk)
{
    return chunk->start + chunk->bytes;
}

static inline size_t tern_chunk_room(const tern_chunk_t *chunk)
{
    return chunk->capacity - chunk->bytes;
}

static inline bool tern_chunk_pool_is_spent(const tern_chunk_pool_t *pool)
{
    return pool->used_bytes >= pool->limit_bytes;
}

/* An empty chunk with room for `bytes`, or for TERN_MAX_CHUNK_BYTES if that is less. */
tern_chunk_t *tern_chunk_get(tern_chunk_pool_t *pool, uint64_t start, size_t bytes);
/* Returns the chunk that followed it. */
tern_chunk_t *tern_chunk_put(tern_chunk_pool_t *pool, tern_chunk_t *chunk);
void tern_chunk_put_all(tern_chunk_pool_t *pool, tern_chunk_t *first);

#endif
