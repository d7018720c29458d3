/* Direct transfers: rendezvous payload that moves by get or put instead of in pieces.
 *
 * The sender delivers a payload from the front, in pieces or by put, as far as the receiver has
 * asked; the receiver gets it from the back. Whatever fails falls back on pieces. */
#ifndef TERN_DIRECT_H
#define TERN_DIRECT_H

#include "ompi/engine/peer.h"

typedef struct tern_direct {
    tern_link_t link; /* in its peer's `directs` or `watched`, or detached */
    tern_peer_t *peer;
    tern_op_t *op;         /* NULL in a fragment, and once the operation has failed */
    tern_region_t *region; /* the operation's own buffer, or NULL */
    tern_exposure_t own;
    tern_exposure_t other;
    bool other_exposed;
    bool moving; /* gets or puts are due or in flight */
    bool in_flight;
    uint64_t border; /* a put stops here, and so does a get, coming from the other side */
    tern_rma_t rma;
} tern_direct_t;

void tern_directs_init(tern_lane_t *lane);

/* Exposes a send's buffer, if its transport and shape allow that and it is worth it. Else NULL. */
tern_direct_t *tern_direct_expose(tern_op_t *send);

/* Remembers what a sender exposed. NULL if it is of no use here. */
tern_direct_t *tern_direct_note(tern_peer_t *peer, const tern_exposure_t *source);

/* Answers the offer that a receive has matched, choosing how the payload comes. */
void tern_direct_accept(tern_op_t *receive);

/* Puts what a send has not yet delivered of its first `bytes`, if it can. */
void tern_direct_put(tern_op_t *send, uint64_t bytes, const tern_exposure_t *target);

/* Starts gets and puts, and counts them. */
void tern_directs_flush(tern_peer_t *peer, int *started);

/* Takes NULL too. One that is in flight lingers until the port is done with it. */
void tern_direct_destroy(tern_direct_t *direct);

static inline bool tern_direct_is_moving(const tern_direct_t *direct)
{
    return direct && direct->moving;
}

#endif
