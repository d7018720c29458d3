/* A ring of bytes from which contiguous pieces are taken, and given back in the same order. */
#ifndef TERN_VERBS_RING_H
#define TERN_VERBS_RING_H

#include "opal/class/compiler.h"

typedef struct tern_verbs_ring {
    char *base;
    size_t bytes;  /* a power of two */
    uint64_t head; /* these two only grow; between them lies what is in use */
    uint64_t tail;
} tern_verbs_ring_t;

static inline size_t tern_verbs_ring_used(const tern_verbs_ring_t *ring)
{
    return ring->head - ring->tail;
}

/* Moves the head to where `bytes` fit and returns that place, or NULL when full. The caller adds
 * to the head what it uses. */
static inline char *tern_verbs_ring_room(tern_verbs_ring_t *ring, size_t bytes, size_t alignment)
{
    uint64_t start = tern_round_up(ring->head, alignment);
    if ((start & (ring->bytes - 1)) + bytes > ring->bytes)
        start = tern_round_up(start, ring->bytes);
    if (start + bytes - ring->tail > ring->bytes)
        return NULL;
    ring->head = start;
    return ring->base + (start & (ring->bytes - 1));
}

#endif
