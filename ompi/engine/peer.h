/* A peer: one lane of a process that this lane has exchanged messages with. */
#ifndef TERN_PEER_H
#define TERN_PEER_H

#include "ompi/engine/lane.h"
#include "ompi/engine/wire.h"

/* A control message that waits for room. */
typedef struct tern_notice {
    tern_link_t link;
    tern_header_t header;
    size_t body_bytes;
    tern_exposure_t body;
} tern_notice_t;

struct tern_peer {
    tern_endpoint_t *endpoint; /* everything for this peer leaves here, which keeps the order */
    size_t at_once_below;      /* payload size; 0 while a new send would overtake a queued one */
    int64_t credit;            /* left to spend; a send that starts above 0 may overdraw */
    uint64_t sent_messages;
    uint64_t sent_bytes;
    tern_lane_t *lane;
    int64_t returnable; /* credit that the peer has spent and may have again */
    int64_t return_at;  /* how much is worth a message */

    /* What waits for room, in order of urgency. */
    tern_link_t busy; /* in the lane's `busy_peers`, or detached */
    tern_link_t notices;
    tern_link_t envelopes; /* sends in TERN_QUEUED */
    tern_link_t streams;   /* sends with payload that may leave */
    tern_link_t directs;   /* with a get or put to start */
    tern_link_t watched;   /* directs that get only while this peer is away */
    unsigned quiet_polls;  /* since it last spoke, up to the point where the clock takes over ... */
    uint64_t heard_ns;     /* ... from this time */
    bool knows_of_failure;

    unsigned sent_at_poll; /* the lane's count of polls when a send with an operation last began */
    uint32_t last_transfer;
    tern_map_t offered; /* transfer -> send in TERN_OFFERED, or with a direct */
    tern_map_t inbound; /* the peer's transfer -> tern_inbound_t that awaits more of the exchange */

    /* Flow control, as the receiver. */
    tern_link_t throttled; /* in the lane's `throttled_peers`, or detached */
    tern_link_t held;      /* fragments of TERN_OFFER_HELD, oldest first */
    int64_t window;        /* all the credit that the peer has when none is spent */
    int64_t withheld;      /* spent credit that waits for room */
    size_t unexpected_bytes;
    uint64_t stalled_ns; /* held for this long, with none of its messages matched */

    tern_name_t name;
    tern_peer_t *sibling; /* another lane of the same process */
};

/* The body must not add peers, nor break. */
#define TERN_EACH_PEER(peer, lane)        \
    TERN_MAP_EACH (slot_, &(lane)->peers) \
        for (tern_peer_t * (peer) = slot_->value; (peer); (peer) = (peer)->sibling)

/* The `admit` of every port; `context` is the lane. */
bool tern_peer_admit(void *context, tern_endpoint_t *endpoint, const tern_name_t *name);

/* The peer that serves a context in a process, connected on first use. NULL, after telling the user
 * why, if there is no way to it. */
tern_peer_t *tern_peer_reach(tern_lane_t *lane, uint64_t process, uint32_t context_id);

void tern_peers_destroy(tern_lane_t *lane);

/* Queues a control message, ahead of payload; `body` may be NULL. Handlers never send: the next
 * flush does. */
void tern_peer_notify(tern_peer_t *peer, tern_header_t header, const tern_exposure_t *body);

/* Sends what is queued, as far as there is room and for a bounded time. Returns the messages sent.
 */
int tern_peer_flush(tern_peer_t *peer);

/* Fails the lane over a message that no correct engine sends. */
void tern_peer_reject(tern_peer_t *peer, const char *what);

static inline void tern_peer_mark_busy(tern_peer_t *peer)
{
    tern_list_enrol(&peer->lane->busy_peers, &peer->busy);
}

static inline const tern_port_limits_t *tern_peer_limits(const tern_peer_t *peer)
{
    return &peer->endpoint->port->limits;
}

#endif
