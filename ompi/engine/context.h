/* A context: a communicator's matching queues. Whichever comes first creates it, the communicator
 * or a message for it. */
#ifndef TERN_CONTEXT_H
#define TERN_CONTEXT_H

#include "ompi/engine/peer.h"

typedef struct tern_queues {
    tern_posted_queue_t posted;
    tern_early_queue_t early;
} tern_queues_t;

struct tern_context {
    tern_lane_t *lane;
    uint64_t id;      /* 32 bits, except in tern_no_context */
    uint64_t own_key; /* the own rank, with tag 0 */
    int latest_rank;  /* the last that was sent to, or TERN_ANY */
    tern_peer_t *latest_peer;
    /* Open MPI's own traffic has tags below TERN_ANY, which no wildcard may match: it is kept
     * apart, and so never waits behind the application's. */
    tern_queues_t queues[2];
    tern_map_t peers;   /* by rank */
    int32_t requests;   /* for the host, to count with under the lock */
    void *communicator; /* NULL until it is opened */
};

/* Stands in for a lane's latest context when there is none. No message has its id. */
extern tern_context_t tern_no_context;

/* NULL, with the lane failed, when out of memory. */
tern_context_t *tern_context_find(tern_lane_t *lane, uint32_t id);
tern_context_t *tern_context_open(tern_lane_t *lane, uint32_t id, int own_rank, void *communicator);
/* Drops its unexpected messages, and abandons its posted receives. */
void tern_context_close(tern_context_t *context);

void tern_contexts_trim(tern_lane_t *lane);
void tern_contexts_destroy(tern_lane_t *lane);

/* NULL, after telling the user why, if the rank cannot be reached. */
tern_peer_t *tern_context_reach(tern_context_t *context, int rank);

/* The peer for a rank that has been reached before, or NULL. */
TERN_INLINE tern_peer_t *tern_context_known_peer(tern_context_t *context, int rank)
{
    if (TERN_UNLIKELY(context->latest_rank != rank)) {
        tern_peer_t *peer = tern_map_get(&context->peers, (uint64_t)rank);
        if (!peer)
            return NULL;
        context->latest_rank = rank;
        context->latest_peer = peer;
    }
    return context->latest_peer;
}

static inline tern_queues_t *tern_context_queues(tern_context_t *context, uint64_t key)
{
    tern_queues_t *queues =
        tern_key_tag(key) < TERN_ANY ? &context->queues[1] : &context->queues[0];
    /* Stops the compiler from working the address out again for each member. */
    __asm__("" : "+r"(queues));
    return queues;
}

/* The key of a message that this rank sends. */
static inline uint64_t tern_context_key(const tern_context_t *context, int tag)
{
    return context->own_key | (uint32_t)tag;
}

#endif
