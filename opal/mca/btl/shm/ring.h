/* A fast ring: records packed end to end, from one writer to one reader.
 *
 * The reader polls the control word of the next record, and nothing else. Before the writer
 * publishes a record it zeroes the control word of the one after, so stale bytes are never taken
 * for a record. Positions count bytes and never wrap; a lap ends with the record that crosses its
 * end. */
#ifndef TERN_SHM_RING_H
#define TERN_SHM_RING_H

#include "opal/mca/btl/shm/layout.h"

typedef struct shm_ring {
    char *next;   /* where the next record starts */
    char *bound;  /* the end of the ring; for the writer, or of the room it knows to be free */
    char *start;  /* NULL when there is no ring */
    uint64_t lap; /* the position of `start` */
    size_t bytes;
    _Atomic uint64_t *consumed;
} shm_ring_t;

/* Where the record after this one starts, unless the lap is over. */
static inline char *shm_record_end(char *record, uint64_t control)
{
    uintptr_t mask = control & SHM_LONE ? TERN_CACHE_LINE - 1 : sizeof(uint64_t) - 1;
    size_t bytes = sizeof(shm_record_t) + shm_body_bytes(control);
    return record + bytes + (-((uintptr_t)record + bytes) & mask);
}

static inline shm_ring_t shm_ring_at(char *start, size_t bytes, _Atomic uint64_t *consumed)
{
    return (shm_ring_t){.next = start,
                        .bound = start + bytes,
                        .start = start,
                        .bytes = bytes,
                        .consumed = consumed};
}

static inline _Atomic uint64_t *shm_control_at(char *record)
{
    return &((shm_record_t *)record)->control;
}

/* For the writer, before the reader hears of the ring. */
static inline void shm_ring_reset(shm_ring_t *ring)
{
    atomic_store_explicit(ring->consumed, 0, memory_order_relaxed);
    atomic_store_explicit(shm_control_at(ring->start), 0, memory_order_relaxed);
}

/* For a record that ends at or past `bound`: looks how far the reader is. Returns where the record
 * after it would start, or NULL if it does not fit. */
static inline char *shm_ring_find_room(shm_ring_t *ring, char *end)
{
    /* Pairs with the release in shm_ring_release. */
    uint64_t free_until = atomic_load_explicit(ring->consumed, memory_order_acquire) + ring->bytes;
    ring->bound = ring->start + tern_min(free_until - ring->lap, ring->bytes);
    if (end < ring->bound)
        return end;
    return end >= ring->start + ring->bytes && free_until > ring->lap + ring->bytes ? ring->start
                                                                                    : NULL;
}

/* Publishes the record at `next`. The word at `after` is already zero. */
static inline void shm_ring_publish(shm_ring_t *ring, uint64_t control, uint64_t word, char *after)
{
    shm_record_t *record = (shm_record_t *)ring->next;
    record->word = word;
    /* Pairs with the acquire in shm_ring_peek. */
    atomic_store_explicit(&record->control, control, memory_order_release);
    ring->next = after;
}

/* After the writer has published the record that ends a lap. */
static inline void shm_ring_begin_lap(shm_ring_t *ring)
{
    ring->lap += ring->bytes;
    ring->bound = ring->start;
}

/* The control word of the reader's next record, or zero. */
static inline uint64_t shm_ring_peek(const shm_ring_t *ring)
{
    return atomic_load_explicit(shm_control_at(ring->next), memory_order_acquire);
}

/* Moves the reader past a record. */
static inline void shm_ring_skip(shm_ring_t *ring, uint64_t control)
{
    ring->next = shm_record_end(ring->next, control);
    if (TERN_UNLIKELY(ring->next >= ring->bound)) {
        ring->next = ring->start;
        ring->lap += ring->bytes;
    }
}

/* Lets the writer reuse all that the reader has passed. */
static inline void shm_ring_release(shm_ring_t *ring)
{
    atomic_store_explicit(ring->consumed, ring->lap + (uint64_t)(ring->next - ring->start),
                          memory_order_release);
}

#endif
