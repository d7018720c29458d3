/* Flow control, on the receiving side: a sender gets its credit back at once while unexpected
 * messages fit the budget, and otherwise when they do again. Envelopes are never stopped. */
#ifndef TERN_FLOW_H
#define TERN_FLOW_H

#include "ompi/engine/fragment.h"

void tern_flow_init(tern_lane_t *lane);
void tern_flow_init_peer(tern_peer_t *peer);

/* For a message that needed no room. */
static inline void tern_flow_return(tern_peer_t *peer, int64_t charge)
{
    peer->returnable += charge;
    if (TERN_UNLIKELY(peer->returnable >= peer->return_at))
        tern_peer_mark_busy(peer);
}

/* For a message that is now a fragment. */
void tern_flow_return_if_room(tern_peer_t *peer, int64_t charge);

/* Asks for the payload of a TERN_OFFER_HELD, now or when there is room. */
void tern_flow_hold(tern_fragment_t *fragment);

static inline void tern_flow_occupy(tern_peer_t *peer, size_t bytes)
{
    peer->unexpected_bytes += bytes;
    peer->lane->unexpected_bytes += bytes;
}

void tern_flow_relieve(tern_peer_t *peer);

static inline void tern_flow_vacate(tern_peer_t *peer, size_t bytes)
{
    peer->unexpected_bytes -= bytes;
    peer->lane->unexpected_bytes -= bytes;
    if (TERN_UNLIKELY(!tern_list_is_empty(&peer->lane->throttled_peers)))
        tern_flow_relieve(peer);
}

/* The credit to send now: what is returnable, adjusted towards the peer's share of the budget. */
int64_t tern_flow_next_grant(const tern_peer_t *peer);
void tern_flow_granted(tern_peer_t *peer, int64_t grant);

/* `attended_ns` is how long the application has been inside MPI since the last call. */
void tern_flow_tend(tern_lane_t *lane, uint64_t attended_ns);

#endif
