#include "ompi/engine/context.h"

#include "ompi/engine/inbound.h"

#include <stdlib.h>

tern_context_t tern_no_context = {.id = UINT64_MAX};

tern_context_t *tern_context_find(tern_lane_t *lane, uint32_t id)
{
    tern_context_t *context = tern_map_get(&lane->contexts, id);
    if (context)
        return context;
    context = malloc(sizeof *context);
    if (!context || !tern_map_put(&lane->contexts, id, context)) {
        free(context);
        tern_lane_fail(lane, TERN_NO_MEMORY, "out of memory for a communicator");
        return NULL;
    }
    *context = (tern_context_t){.lane = lane, .id = id, .latest_rank = TERN_ANY};
    for (size_t i = 0; i < TERN_COUNT(context->queues); i++) {
        tern_posted_init(&context->queues[i].posted);
        tern_early_init(&context->queues[i].early);
    }
    return context;
}

tern_context_t *tern_context_open(tern_lane_t *lane, uint32_t id, int own_rank, void *communicator)
{
    tern_context_t *context = tern_context_find(lane, id);
    if (context) {
        context->own_key = tern_key(own_rank, 0);
        context->communicator = communicator;
    }
    return context;
}

static void drop(tern_fragment_t *fragment)
{
    /* Only flow control keeps this send from having finished. */
    if (!tern_list_is_empty(&fragment->held))
        tern_inbound_accept(&fragment->inbound);
    tern_fragment_destroy(fragment);
}

static void destroy(tern_context_t *context)
{
    for (size_t i = 0; i < TERN_COUNT(context->queues); i++) {
        tern_queues_t *queues = &context->queues[i];
        TERN_LIST_EACH (link, &queues->early.arrivals)
            drop(tern_fragment_at(queues, TERN_CONTAINER(link, tern_early_t, arrival)));
        tern_posted_destroy(&queues->posted);
        tern_early_destroy(&queues->early);
    }
    tern_map_clear(&context->peers);
    free(context);
}

void tern_context_close(tern_context_t *context)
{
    context->lane->latest_context = &tern_no_context;
    tern_map_remove(&context->lane->contexts, context->id);
    destroy(context);
}

void tern_contexts_trim(tern_lane_t *lane)
{
    TERN_MAP_EACH (slot, &lane->contexts) {
        tern_context_t *context = slot->value;
        for (size_t i = 0; i < TERN_COUNT(context->queues); i++) {
            tern_map_trim(&context->queues[i].posted.index);
            tern_early_trim(&context->queues[i].early);
        }
    }
    tern_map_trim(&lane->contexts);
}

void tern_contexts_destroy(tern_lane_t *lane)
{
    TERN_MAP_EACH (slot, &lane->contexts)
        destroy(slot->value);
    tern_map_clear(&lane->contexts);
}

tern_peer_t *tern_context_reach(tern_context_t *context, int rank)
{
    tern_peer_t *peer = tern_context_known_peer(context, rank);
    if (peer)
        return peer;
    tern_lane_t *lane = context->lane;
    peer = tern_peer_reach(lane, lane->host.process_of(context->communicator, rank),
                           (uint32_t)context->id);
    /* Without memory for the entry, the next send merely comes this way again. */
    if (peer)
        tern_map_put(&context->peers, (uint64_t)rank, peer);
    return peer;
}
