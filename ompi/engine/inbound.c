#include "ompi/engine/inbound.h"

#include "ompi/engine/direct.h"

bool tern_inbound_is_settled(const tern_inbound_t *inbound)
{
    return inbound->arrived_bytes >= inbound->needed_bytes && !inbound->unanswered &&
           !(inbound->direct && inbound->direct->in_flight);
}

static tern_op_t *op_of(tern_inbound_t *inbound)
{
    return TERN_CONTAINER(inbound, tern_op_t, inbound);
}

void tern_inbound_abandon(tern_inbound_t *inbound, tern_op_state_t error)
{
    inbound->listed = false;
    if (inbound->in_fragment)
        return;
    tern_direct_destroy(inbound->direct);
    tern_lane_finish(inbound->peer->lane, op_of(inbound), error);
}

void tern_inbound_settle(tern_inbound_t *inbound)
{
    tern_peer_t *peer = inbound->peer;
    if (!tern_inbound_is_settled(inbound)) {
        if (!inbound->listed)
            inbound->listed = tern_map_put(&peer->inbound, inbound->transfer, inbound);
        if (inbound->listed)
            return;
        tern_lane_fail(peer->lane, TERN_NO_MEMORY, "out of memory for a message from rank %u",
                       tern_name_rank(&peer->name));
        tern_inbound_abandon(inbound, TERN_NO_MEMORY);
        return;
    }
    if (inbound->listed)
        tern_map_remove(&peer->inbound, inbound->transfer);
    inbound->listed = false;
    if (inbound->in_fragment)
        return;
    if (inbound->exposed)
        tern_peer_notify(peer, (tern_header_t){.id = inbound->transfer, .handler = TERN_RELEASE},
                         NULL);
    tern_direct_destroy(inbound->direct);
    tern_op_received(peer->lane, op_of(inbound), inbound->total_bytes);
}

void tern_inbound_accept(tern_inbound_t *inbound)
{
    if (inbound->unanswered && inbound->in_fragment)
        tern_peer_notify(inbound->peer,
                         (tern_header_t){inbound->total_bytes, inbound->transfer, TERN_ACCEPT},
                         NULL);
    else if (inbound->unanswered)
        tern_direct_accept(op_of(inbound));
    inbound->unanswered = false;
    tern_inbound_settle(inbound);
}

void tern_inbound_store(tern_inbound_t *inbound, const void *from, size_t bytes)
{
    if (inbound->in_fragment)
        tern_copy(tern_fragment_of(inbound)->payload + inbound->arrived_bytes, from, bytes);
    else if (inbound->total_bytes >= inbound->peer->lane->uncached_bytes &&
             inbound->total_bytes <= op_of(inbound)->bytes && !op_of(inbound)->layout)
        tern_copy_uncached(op_of(inbound)->base + inbound->arrived_bytes, from, bytes);
    else
        tern_op_store(op_of(inbound), inbound->arrived_bytes, from, bytes);
    inbound->arrived_bytes += bytes;
}

bool tern_inbound_on_piece(tern_peer_t *peer, tern_header_t header, const void *body, size_t bytes)
{
    tern_inbound_t *inbound = tern_map_get(&peer->inbound, header.id);

    /* Pieces may still come for an offer that is retracted, or whose payload has been got. */
    if (!inbound)
        return true;
    uint64_t limit =
        inbound->in_fragment ? tern_fragment_of(inbound)->capacity : inbound->total_bytes;
    if (header.word != inbound->arrived_bytes || bytes > limit - inbound->arrived_bytes) {
        tern_peer_reject(peer, "a piece outside its message");
        return true;
    }
    peer->lane->pieces++;

    tern_inbound_store(inbound, body, bytes);
    tern_inbound_settle(inbound);
    return inbound->listed || inbound->in_fragment;
}

void tern_inbound_on_placed(tern_peer_t *peer, tern_header_t header)
{
    tern_inbound_t *inbound = tern_map_get(&peer->inbound, header.id);
    if (!inbound || inbound->in_fragment || !inbound->direct ||
        header.word < inbound->arrived_bytes || header.word > inbound->total_bytes) {
        tern_peer_reject(peer, "news of a put that nobody asked for");
        return;
    }
    inbound->arrived_bytes = header.word;
    tern_inbound_settle(inbound);
}

void tern_inbound_on_retract(tern_peer_t *peer, uint32_t transfer)
{
    tern_inbound_t *inbound = tern_map_get(&peer->inbound, transfer);
    /* A matched offer is accepted, or will be when the probed message is received. */
    if (inbound &&
        !(inbound->in_fragment && inbound->unanswered && tern_fragment_of(inbound)->queues))
        return;
    if (inbound)
        tern_fragment_destroy(tern_fragment_of(inbound));
    /* An unknown one went with its context, or else the sender has had its last answer by now. */
    tern_peer_notify(peer, (tern_header_t){.id = transfer, .handler = TERN_RETRACTED}, NULL);
}
