/* The receiving side of the eager and rendezvous protocols. */
#ifndef TERN_RECEIVE_H
#define TERN_RECEIVE_H

#include "ompi/engine/fragment.h"

/* Posts a receive when nothing that has arrived can match it, and the lane has not failed. */
TERN_INLINE void tern_receive_post(tern_queues_t *queues, tern_op_t *op)
{
    op->state = TERN_POSTED;
    tern_posted_append(&queues->posted, &op->match);
}

/* Starts a receive. True if it has succeeded on the spot, and is not among the lane's finished. */
bool tern_receive_begin(tern_context_t *context, tern_op_t *op);

static inline void tern_receive_start(tern_context_t *context, tern_op_t *op)
{
    if (tern_receive_begin(context, op))
        tern_lane_finish(context->lane, op, TERN_DONE);
}

/* The receive finishes as cancelled unless a message has matched it. */
void tern_receive_cancel(tern_context_t *context, tern_op_t *op);

/* The message that a receive with this key would get, or NULL. It stays where it is. */
tern_fragment_t *tern_receive_probe(tern_context_t *context, uint64_t key);

/* Receives the message of a fragment, queued or dequeued, and frees the fragment. */
void tern_receive_fragment(tern_op_t *op, tern_fragment_t *fragment);

/* The rest is for the engine. */

/* The `deliver` and `deliver_records` of every port; `owner` is a peer. */
bool tern_deliver(void *owner, tern_header_t header, const void *body, size_t bytes);
char *tern_deliver_records(void *owner, char *first, const char *bound, bool *go_on);
/* Tells the sender to send the rest. */
void tern_inbound_accept(tern_inbound_t *inbound);
/* Keeps an inbound in its peer's table exactly while more of the exchange is to come, and finishes
 * a receive when none is. */
void tern_inbound_settle(tern_inbound_t *inbound);
void tern_receives_fail(tern_lane_t *lane);

#endif
