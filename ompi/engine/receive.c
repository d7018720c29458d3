#include "ompi/engine/receive.h"

#include "ompi/engine/inbound.h"

static tern_early_t *find_early(tern_queues_t *queues, uint64_t key)
{
    return tern_early_is_empty(&queues->early) ? NULL : tern_early_find(&queues->early, key);
}

tern_fragment_t *tern_receive_probe(tern_context_t *context, uint64_t key)
{
    tern_queues_t *queues = tern_context_queues(context, key);
    tern_early_t *early = find_early(queues, key);
    return early ? tern_fragment_at(queues, early) : NULL;
}

/* Moves the rest of an exchange from a fragment to the receive that matched it. */
static void take_over(tern_op_t *op, tern_fragment_t *fragment)
{
    tern_peer_t *peer = fragment->inbound.peer;
    op->state = TERN_RECEIVING;
    op->inbound = fragment->inbound;
    op->inbound.in_fragment = false;
    op->inbound.listed = false;
    fragment->inbound.direct = NULL;
    tern_fragment_destroy(fragment);
    tern_inbound_accept(&op->inbound);
    tern_peer_flush(peer);
}

void tern_receive_fragment(tern_op_t *op, tern_fragment_t *fragment)
{
    tern_lane_t *lane = fragment->inbound.peer->lane;
    op->match.key = fragment->early.key;
    tern_op_store(op, 0, fragment->payload, fragment->inbound.arrived_bytes);
    if (tern_inbound_is_settled(&fragment->inbound)) {
        tern_op_received(lane, op, fragment->inbound.total_bytes);
    } else if (lane->failure) {
        tern_lane_finish(lane, op, lane->failure);
    } else {
        take_over(op, fragment);
        return;
    }
    tern_fragment_destroy(fragment);
}

bool tern_receive_begin(tern_context_t *context, tern_op_t *op)
{
    tern_queues_t *queues = tern_context_queues(context, op->match.key);
    tern_early_t *early = find_early(queues, op->match.key);
    if (early && !op->layout && tern_fragment_take_compact(queues, early, op))
        return true;
    if (early)
        tern_receive_fragment(op, tern_fragment_at(queues, early));
    else if (context->lane->failure)
        tern_lane_finish(context->lane, op, context->lane->failure);
    else
        tern_receive_post(queues, op);
    return false;
}

void tern_receive_cancel(tern_context_t *context, tern_op_t *op)
{
    if (op->state != TERN_POSTED)
        return;
    tern_posted_remove(&tern_context_queues(context, op->match.key)->posted, &op->match);
    tern_lane_finish(context->lane, op, TERN_CANCELLED);
}

void tern_receives_fail(tern_lane_t *lane)
{
    tern_link_t posted;
    tern_list_init(&posted);
    TERN_MAP_EACH (slot, &lane->contexts) {
        tern_context_t *context = slot->value;
        for (size_t i = 0; i < TERN_COUNT(context->queues); i++)
            tern_posted_take_all(&context->queues[i].posted, &posted);
    }
    TERN_LIST_EACH (link, &posted)
        tern_lane_finish(lane, tern_op_at(link), lane->failure);

    TERN_EACH_PEER (peer, lane) {
        TERN_MAP_EACH (slot, &peer->inbound)
            tern_inbound_abandon(slot->value, lane->failure);
        tern_map_clear(&peer->inbound);
    }
}
