#include "ompi/engine/flow.h"

#include "ompi/engine/inbound.h"
#include "ompi/engine/params.h"
#include "opal/runtime/clock.h"

#define MAX_WINDOW (8 * TERN_MIB)
/* Held for this long, a sender is taken to be part of a program that relies on buffering. */
#define STALL_NS TERN_SECOND

void tern_flow_init(tern_lane_t *lane)
{
    const tern_value_t *settings = lane->host.settings;
    lane->budget_bytes =
        (size_t)settings[TERN_PARAM_UNEXPECTED_BUDGET].integer / lane->port_host.name.lane_count;
    lane->allowance_bytes = lane->earned_bytes = lane->budget_bytes;
    lane->ceiling_bytes = (size_t)settings[TERN_PARAM_UNEXPECTED_CEILING].integer;
    tern_list_init(&lane->throttled_peers);
}

static void set_window(tern_peer_t *peer, int64_t window)
{
    peer->window = window;
    peer->return_at = window / 4;
}

void tern_flow_init_peer(tern_peer_t *peer)
{
    tern_list_init(&peer->throttled);
    tern_list_init(&peer->held);
    peer->credit = TERN_INITIAL_CREDIT;
    set_window(peer, TERN_INITIAL_CREDIT);
}

/* Such a peer goes on however much the others have sent. */
static bool occupies_little(const tern_peer_t *peer)
{
    return peer->unexpected_bytes < TERN_INITIAL_CREDIT;
}

static bool has_room(const tern_peer_t *peer)
{
    return peer->lane->unexpected_bytes < peer->lane->allowance_bytes || occupies_little(peer);
}

static void throttle(tern_peer_t *peer)
{
    tern_list_enrol(&peer->lane->throttled_peers, &peer->throttled);
}

/* Lets a throttled peer go on, as far as there is room. */
static void release(tern_peer_t *peer)
{
    while (has_room(peer) && !tern_list_is_empty(&peer->held)) {
        tern_fragment_t *fragment = TERN_CONTAINER(peer->held.next, tern_fragment_t, held);
        if (!tern_fragment_enlarge(fragment))
            return;
        tern_list_detach(&fragment->held);
        tern_inbound_accept(&fragment->inbound);
    }
    if (has_room(peer)) {
        tern_flow_return(peer, peer->withheld);
        peer->withheld = 0;
        peer->stalled_ns = 0;
        tern_list_detach(&peer->throttled);
    }
}

void tern_flow_return_if_room(tern_peer_t *peer, int64_t charge)
{
    if (TERN_LIKELY(has_room(peer))) {
        tern_flow_return(peer, charge);
    } else {
        peer->withheld += charge;
        throttle(peer);
    }
}

void tern_flow_hold(tern_fragment_t *fragment)
{
    tern_peer_t *peer = fragment->inbound.peer;
    tern_list_append(&peer->held, &fragment->held);
    throttle(peer);
    release(peer);
}

void tern_flow_relieve(tern_peer_t *peer)
{
    tern_lane_t *lane = peer->lane;
    peer->stalled_ns = 0;
    if (occupies_little(peer))
        release(peer);
    /* Waiting for a quarter of the budget lets senders go on in long runs. */
    if (lane->unexpected_bytes < lane->allowance_bytes - lane->budget_bytes / 4)
        TERN_LIST_EACH (link, &lane->throttled_peers)
            release(TERN_CONTAINER(link, tern_peer_t, throttled));
}

int64_t tern_flow_next_grant(const tern_peer_t *peer)
{
    const tern_lane_t *lane = peer->lane;
    size_t share =
        tern_clamp(lane->budget_bytes / 4 / lane->peer_count, TERN_INITIAL_CREDIT, MAX_WINDOW);
    int64_t grant = peer->returnable + (int64_t)share - peer->window;
    return grant > 0 ? grant : 0;
}

void tern_flow_granted(tern_peer_t *peer, int64_t grant)
{
    set_window(peer, peer->window + grant - peer->returnable);
    peer->returnable = 0;
}

/* Raises it for all senders: one that alone could fill the queue would crowd the others out of
 * wildcard receives. It stays, or a program that needs it in every step would stall in every step.
 */
static void raise_allowance(tern_peer_t *peer, size_t wanted_bytes)
{
    tern_lane_t *lane = peer->lane;
    atomic_size_t *extra =
        lane->host.extra_allowances ? lane->host.extra_allowances : &lane->extra_allowances;
    const size_t headroom = lane->ceiling_bytes - tern_min(lane->ceiling_bytes, *extra);
    const size_t increase = tern_min(wanted_bytes - lane->allowance_bytes, headroom);
    lane->allowance_bytes += increase;
    *extra += increase;
    if (!increase && !lane->ceiling_reported) {
        lane->ceiling_reported = true;
        tern_log(lane->host.log, TERN_LOG_ALWAYS,
                 "%zu MiB of messages wait for their receives, so rank %u's sends now block until "
                 "some are received; post receives sooner, or raise pml_tern_unexpected_ceiling",
                 lane->unexpected_bytes / TERN_MIB, tern_name_rank(&peer->name));
    }
}

/* Each burst doubles from the budget afresh, so that a series of short floods does not add up. */
static void note_stall(tern_peer_t *peer)
{
    tern_lane_t *lane = peer->lane;
    lane->earned_bytes =
        2 * tern_max(tern_min(lane->earned_bytes, lane->allowance_bytes), TERN_INITIAL_CREDIT);
    if (lane->earned_bytes > lane->allowance_bytes)
        raise_allowance(peer, lane->earned_bytes);
    TERN_LIST_EACH (link, &lane->throttled_peers)
        TERN_CONTAINER(link, tern_peer_t, throttled)->stalled_ns = 0;
}

void tern_flow_tend(tern_lane_t *lane, uint64_t attended_ns)
{
    if (lane->unexpected_bytes <= lane->budget_bytes)
        lane->earned_bytes = lane->budget_bytes;
    TERN_LIST_EACH (link, &lane->throttled_peers) {
        tern_peer_t *peer = TERN_CONTAINER(link, tern_peer_t, throttled);
        if (!tern_list_is_empty(&peer->held))
            peer->stalled_ns += attended_ns;
        if (peer->stalled_ns >= STALL_NS)
            note_stall(peer);
        release(peer);
    }
}
