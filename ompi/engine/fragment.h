/* Unexpected fragments: messages, or their beginnings, that wait for a receive. */
#ifndef TERN_FRAGMENT_H
#define TERN_FRAGMENT_H

#include "ompi/engine/context.h"

typedef struct tern_fragment {
    tern_early_t early;
    tern_inbound_t inbound;
    tern_queues_t *queues; /* NULL once it is matched */
    tern_link_t held;      /* in its peer's `held`, or detached */
    char *payload;         /* `inline_payload`, or a buffer from the bucket allocator */
    uint32_t capacity;     /* how much of the payload the sender may send for now */
    bool from_heap;        /* the free list was at its maximum */
    char inline_payload[];
} tern_fragment_t;

static inline tern_fragment_t *tern_fragment_of(tern_inbound_t *inbound)
{
    return TERN_CONTAINER(inbound, tern_fragment_t, inbound);
}

void tern_fragments_init(tern_lane_t *lane);

/* Queues a fragment with room for `capacity` bytes, none of which has arrived. NULL, with the lane
 * failed, when out of memory. */
tern_fragment_t *tern_fragment_create(tern_peer_t *peer, tern_queues_t *queues, uint64_t key,
                                      uint64_t total_bytes, size_t capacity);

/* Gives an empty fragment room for its whole payload. False when out of memory. */
bool tern_fragment_enlarge(tern_fragment_t *fragment);

/* Takes it out of matching's sight. */
void tern_fragment_dequeue(tern_fragment_t *fragment);

/* Frees a fragment in any state. Further pieces for it are dropped. */
void tern_fragment_destroy(tern_fragment_t *fragment);

#endif
