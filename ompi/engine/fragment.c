#include "ompi/engine/fragment.h"

#include "ompi/engine/direct.h"
#include "ompi/engine/flow.h"
#include "ompi/engine/params.h"
#include "opal/class/copy.h"

#include <stdlib.h>

void tern_fragments_init(tern_lane_t *lane)
{
    const tern_value_t *settings = lane->host.settings;
    const int64_t maximum = settings[TERN_PARAM_FREE_LIST_MAX].integer;
    lane->inline_bytes = (size_t)settings[TERN_PARAM_UNEXPECTED_LIMIT].integer;
    tern_free_list_config_t config = {
        .item_bytes = tern_round_up(offsetof(tern_fragment_t, inline_payload) + lane->inline_bytes,
                                    TERN_CACHE_LINE),
        .initial = (size_t)settings[TERN_PARAM_FREE_LIST_NUM].integer,
        .increment = (size_t)settings[TERN_PARAM_FREE_LIST_INC].integer,
        .maximum = maximum < 0 ? SIZE_MAX : (size_t)maximum,
    };
    tern_free_list_init(&lane->fragments, &config);
    tern_buckets_init(&lane->buckets);
}

static size_t buffer_footprint(const tern_lane_t *lane, size_t capacity)
{
    return capacity > lane->inline_bytes ? tern_buckets_footprint(capacity) : 0;
}

static bool give_room(tern_lane_t *lane, tern_fragment_t *fragment, size_t capacity)
{
    char *payload = capacity > lane->inline_bytes ? tern_buckets_get(&lane->buckets, capacity)
                                                  : fragment->inline_payload;
    if (!payload)
        return false;
    fragment->payload = payload;
    fragment->capacity = (uint32_t)capacity;
    return true;
}

static tern_fragment_t *allocate(tern_lane_t *lane)
{
    tern_fragment_t *fragment = tern_free_list_get(&lane->fragments);
    const bool from_heap = !fragment;
    /* Refusing a message here could deadlock a correct program, whose next receive may be for a
     * message behind it. */
    if (TERN_UNLIKELY(from_heap))
        fragment = aligned_alloc(TERN_CACHE_LINE, lane->fragments.config.item_bytes);
    if (fragment)
        fragment->from_heap = from_heap;
    return fragment;
}

static void deallocate(tern_lane_t *lane, tern_fragment_t *fragment)
{
    if (TERN_UNLIKELY(fragment->from_heap))
        free(fragment);
    else
        tern_free_list_put(&lane->fragments, fragment);
}

static void describe(tern_fragment_t *fragment, tern_peer_t *peer, tern_queues_t *queues,
                     uint64_t total_bytes)
{
    fragment->inbound = (tern_inbound_t){
        .peer = peer, .total_bytes = total_bytes, .needed_bytes = total_bytes, .in_fragment = true};
    fragment->queues = queues;
    fragment->early.spare = 0;
    tern_list_init(&fragment->held);
}

bool tern_fragment_store_compact(tern_peer_t *peer, tern_queues_t *queues, uint64_t key,
                                 const void *payload, size_t bytes)
{
    tern_lane_t *lane = peer->lane;
    tern_fragment_t *fragment =
        bytes <= lane->inline_bytes ? tern_free_list_get(&lane->fragments) : NULL;
    if (!fragment)
        return false;
    fragment->early.key = key;
    fragment->early.spare = (uint32_t)bytes + 1;
    fragment->compact_peer = peer;
    tern_copy(fragment->inline_payload, payload, bytes);
    tern_early_append(&queues->early, &fragment->early);
    tern_flow_occupy(peer, lane->fragments.stride_bytes);
    return true;
}

bool tern_fragment_take_compact(tern_queues_t *queues, tern_early_t *early, tern_op_t *block)
{
    const size_t bytes = (size_t)early->spare - 1;
    if (!early->spare || bytes > block->bytes)
        return false;
    tern_fragment_t *fragment = TERN_CONTAINER(early, tern_fragment_t, early);
    tern_peer_t *peer = fragment->compact_peer;
    block->match.key = early->key;
    block->bytes = bytes;
    tern_copy(block->base, fragment->inline_payload, bytes);
    tern_early_remove(&queues->early, early);
    tern_free_list_put(&peer->lane->fragments, fragment);
    tern_flow_vacate(peer, peer->lane->fragments.stride_bytes);
    return true;
}

tern_fragment_t *tern_fragment_at(tern_queues_t *queues, tern_early_t *early)
{
    tern_fragment_t *fragment = TERN_CONTAINER(early, tern_fragment_t, early);
    if (early->spare) {
        const size_t bytes = early->spare - 1;
        describe(fragment, fragment->compact_peer, queues, bytes);
        give_room(fragment->compact_peer->lane, fragment, bytes);
        fragment->inbound.arrived_bytes = bytes;
        fragment->from_heap = false;
    }
    return fragment;
}

tern_fragment_t *tern_fragment_create(tern_peer_t *peer, tern_queues_t *queues, uint64_t key,
                                      uint64_t total_bytes, size_t capacity)
{
    tern_lane_t *lane = peer->lane;
    tern_fragment_t *fragment = allocate(lane);
    if (TERN_UNLIKELY(!fragment || !give_room(lane, fragment, capacity))) {
        if (fragment)
            deallocate(lane, fragment);
        tern_lane_fail(lane, TERN_NO_MEMORY,
                       "out of memory for a message from rank %u, with %zu MiB of messages waiting "
                       "for their receives; post receives sooner, or give the job more memory",
                       tern_name_rank(&peer->name), lane->unexpected_bytes / TERN_MIB);
        return NULL;
    }
    describe(fragment, peer, queues, total_bytes);
    fragment->early.key = key;
    tern_early_append(&queues->early, &fragment->early);
    tern_flow_occupy(peer, lane->fragments.stride_bytes + buffer_footprint(lane, capacity));
    return fragment;
}

bool tern_fragment_enlarge(tern_fragment_t *fragment)
{
    tern_peer_t *peer = fragment->inbound.peer;
    if (!give_room(peer->lane, fragment, fragment->inbound.total_bytes))
        return false;
    tern_flow_occupy(peer, buffer_footprint(peer->lane, fragment->capacity));
    return true;
}

void tern_fragment_dequeue(tern_fragment_t *fragment)
{
    tern_early_remove(&fragment->queues->early, &fragment->early);
    fragment->queues = NULL;
}

void tern_fragment_destroy(tern_fragment_t *fragment)
{
    tern_peer_t *peer = fragment->inbound.peer;
    tern_lane_t *lane = peer->lane;
    const size_t buffer_bytes = buffer_footprint(lane, fragment->capacity);
    if (fragment->queues)
        tern_fragment_dequeue(fragment);
    if (fragment->inbound.listed)
        tern_map_remove(&peer->inbound, fragment->inbound.transfer);
    if (!tern_list_is_empty(&fragment->held))
        tern_list_remove(&fragment->held);
    if (fragment->inbound.direct)
        tern_direct_destroy(fragment->inbound.direct);
    if (buffer_bytes)
        tern_buckets_put(&lane->buckets, fragment->payload, fragment->capacity);
    deallocate(lane, fragment);
    tern_flow_vacate(peer, lane->fragments.stride_bytes + buffer_bytes);
}
