/* Unexpected fragments: messages, or their beginnings, that wait for a receive. */
#ifndef TERN_FRAGMENT_H
#define TERN_FRAGMENT_H

#include "ompi/engine/context.h"

#include <stdalign.h>

/* A short message that came whole is *compact*: only the members from `early` on are filled in, and
 * matching it touches one cache line. `early.spare` then holds its size plus one, and is otherwise
 * 0. */
typedef struct tern_fragment {
    tern_inbound_t inbound;
    tern_queues_t *queues; /* NULL once it is matched */
    tern_link_t held;      /* in its peer's `held`, or detached */
    char *payload;         /* `inline_payload`, or a buffer from the bucket allocator */
    uint32_t capacity;     /* how much of the payload the sender may send for now */
    bool from_heap;        /* the free list was at its maximum */
    alignas(32) tern_early_t early;
    tern_peer_t *compact_peer;
    char inline_payload[];
} tern_fragment_t;

_Static_assert(offsetof(tern_fragment_t, early.alike[TERN_PATTERN_ANYTHING - 1]) %
                       TERN_CACHE_LINE ==
                   0,
               "what a compact fragment uses starts a cache line");

static inline tern_fragment_t *tern_fragment_of(tern_inbound_t *inbound)
{
    return TERN_CONTAINER(inbound, tern_fragment_t, inbound);
}

void tern_fragments_init(tern_lane_t *lane);

/* Queues a fragment with room for `capacity` bytes, none of which has arrived. NULL, with the lane
 * failed, when out of memory. */
tern_fragment_t *tern_fragment_create(tern_peer_t *peer, tern_queues_t *queues, uint64_t key,
                                      uint64_t total_bytes, size_t capacity);

/* Queues a whole message as a compact fragment, if it is short and the free list has one at hand.
 */
bool tern_fragment_store_compact(tern_peer_t *peer, tern_queues_t *queues, uint64_t key,
                                 const void *payload, size_t bytes);

/* Receives a compact fragment that fits into a block, and frees it. Otherwise false, and nothing
 * has happened. */
bool tern_fragment_take_compact(tern_queues_t *queues, tern_early_t *early, tern_op_t *block);

/* A queued fragment, with all of its members filled in. */
tern_fragment_t *tern_fragment_at(tern_queues_t *queues, tern_early_t *early);

/* Gives an empty fragment room for its whole payload. False when out of memory. */
bool tern_fragment_enlarge(tern_fragment_t *fragment);

/* Takes it out of matching's sight. */
void tern_fragment_dequeue(tern_fragment_t *fragment);

/* Frees a fragment in any state. Further pieces for it are dropped. */
void tern_fragment_destroy(tern_fragment_t *fragment);

#endif
