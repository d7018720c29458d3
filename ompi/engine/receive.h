/* Starting, probing for and cancelling receives. */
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

/* For the engine. */
void tern_receives_fail(tern_lane_t *lane);

#endif
