/* The receiving end of a transfer: its payload on the way into a receive or a fragment. */
#ifndef TERN_INBOUND_H
#define TERN_INBOUND_H

#include "ompi/engine/fragment.h"
#include "opal/class/copy.h"

/* Stores the payload bytes at `offset`, as far as they lie inside the receive's buffer. */
static inline void tern_op_store(tern_op_t *op, uint64_t offset, const void *from, size_t bytes)
{
    if (offset >= op->bytes || !bytes)
        return;
    bytes = tern_min(bytes, op->bytes - offset);
    if (op->layout)
        op->layout->unpack(op->layout, from, bytes);
    else
        tern_copy_inward(op->base + offset, from, bytes);
}

static inline void tern_op_received(tern_lane_t *lane, tern_op_t *op, uint64_t total_bytes)
{
    const bool truncated = total_bytes > op->bytes;
    if (!truncated)
        op->bytes = total_bytes;
    tern_lane_finish(lane, op, truncated ? TERN_TRUNCATED : TERN_DONE);
}

/* Whether nothing more of the exchange is to come. */
bool tern_inbound_is_settled(const tern_inbound_t *inbound);
/* Keeps an inbound in its peer's table until it is settled, and then finishes its receive. */
void tern_inbound_settle(tern_inbound_t *inbound);
/* Tells the sender to send the rest. */
void tern_inbound_accept(tern_inbound_t *inbound);
/* The caller has checked that the bytes belong to the message. */
void tern_inbound_store(tern_inbound_t *inbound, const void *from, size_t bytes);
/* The caller takes it out of its peer's table. */
void tern_inbound_abandon(tern_inbound_t *inbound, tern_op_state_t error);

/* Returns the hint for tern_deliver. */
bool tern_inbound_on_piece(tern_peer_t *peer, tern_header_t header, const void *body, size_t bytes);
void tern_inbound_on_placed(tern_peer_t *peer, tern_header_t header);
void tern_inbound_on_retract(tern_peer_t *peer, uint32_t transfer);

#endif
