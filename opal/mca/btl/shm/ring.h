/* A fast ring: records packed end to end, from one writer to one reader, who polls the control word
 * of the next record. Positions count bytes and never wrap; a lap ends with the record that crosses
 * its end. */
#ifndef TERN_SHM_RING_H
#define TERN_SHM_RING_H

#include "opal/mca/btl/shm/layout.h"

typedef struct shm_ring {
    char *start;  /* NULL when there is no ring */
    char *bound;  /* the end of the ring; for the writer, or of the room it knows to be free */
    uint64_t lap; /* the position of `start` */
    size_t bytes;
    _Atomic uint64_t *consumed;
} shm_ring_t;

static inline shm_ring_t shm_ring_at(char *start, size_t bytes, _Atomic uint64_t *consumed)
{
    return (shm_ring_t){
        .start = start, .bound = start + bytes, .bytes = bytes, .consumed = consumed};
}

/* Where the record after this one starts, unless the lap is over. */
static inline char *shm_record_end(char *record, size_t body_bytes, bool lone)
{
    char *end = tern_record_end(record, body_bytes);
    return lone ? end + (-(uintptr_t)end % TERN_CACHE_PAIR) : end;
}

/* For the writer, before the reader hears of the ring. */
static inline void shm_ring_reset(shm_ring_t *ring)
{
    atomic_store_explicit(ring->consumed, 0, memory_order_relaxed);
    tern_record_clear(ring->start);
}

/* For the writer of a record that ends at `end`. Returns where the record after it would start, or
 * NULL if it does not fit. */
static inline char *shm_ring_find_room(shm_ring_t *ring, char *end)
{
    if (TERN_LIKELY(end < ring->bound))
        return end;
    /* Pairs with the release in shm_ring_release. */
    const uint64_t free_until =
        atomic_load_explicit(ring->consumed, memory_order_acquire) + ring->bytes;
    ring->bound = ring->start + tern_min(free_until - ring->lap, ring->bytes);
    if (end < ring->bound)
        return end;
    return end >= ring->start + ring->bytes && free_until > ring->lap + ring->bytes ? ring->start
                                                                                    : NULL;
}

/* For the writer: whether the reader has passed all before `next`. */
static inline bool shm_ring_is_drained(const shm_ring_t *ring, const char *next)
{
    return atomic_load_explicit(ring->consumed, memory_order_acquire) ==
           ring->lap + (uint64_t)(next - ring->start);
}

/* When the writer publishes the record that ends a lap. */
static inline void shm_ring_begin_lap(shm_ring_t *ring)
{
    ring->lap += ring->bytes;
    ring->bound = ring->start;
}

/* For the reader, given the end of a record: where the next one starts. */
static inline char *shm_ring_wrap(shm_ring_t *ring, char *end)
{
    if (TERN_LIKELY(end < ring->bound))
        return end;
    ring->lap += ring->bytes;
    return ring->start;
}

/* Lets the writer reuse all before the reader's `next`. */
static inline void shm_ring_release(shm_ring_t *ring, const char *next)
{
    atomic_store_explicit(ring->consumed, ring->lap + (uint64_t)(next - ring->start),
                          memory_order_release);
}

#endif
