/* The sending side of the eager and rendezvous protocols. */
#ifndef TERN_SEND_H
#define TERN_SEND_H

#include "ompi/engine/context.h"

static inline void tern_send_account(tern_peer_t *peer, size_t total_bytes, int64_t charge)
{
    peer->credit -= charge;
    peer->sent_messages++;
    peer->sent_bytes += total_bytes;
}

static inline bool tern_may_send_at_once(const tern_peer_t *peer, size_t bytes)
{
    return TERN_LIKELY(peer && bytes < peer->at_once_below && peer->credit > 0);
}

/* A standard send of one block, finished on the spot without an operation or any call, in the
 * middle of a burst to one rank. False if that is not possible now, and then nothing has happened.
 */
TERN_INLINE bool tern_send_in_burst(tern_context_t *context, int rank, int tag, const void *payload,
                                    size_t bytes)
{
    tern_peer_t *peer = context->latest_peer;
    if (TERN_UNLIKELY(context->latest_rank != rank ||
                      !tern_window_takes(&peer->endpoint->window, bytes) ||
                      !tern_may_send_at_once(peer, bytes)))
        return false;
    tern_endpoint_t *endpoint = peer->endpoint;
    tern_send_account(peer, bytes, tern_charge(bytes));
    if (TERN_UNLIKELY(tern_window_append(&endpoint->window, (uint32_t)context->id, TERN_WHOLE,
                                         tern_context_key(context, tag), payload, bytes)))
        endpoint->port->wake(endpoint);
    return true;
}

/* The same in any place. */
TERN_INLINE bool tern_send_at_once(tern_context_t *context, int rank, int tag, const void *payload,
                                   size_t bytes)
{
    tern_peer_t *peer = tern_context_known_peer(context, rank);
    if (TERN_UNLIKELY(!tern_may_send_at_once(peer, bytes)))
        return false;
    if (tern_send_in_burst(context, rank, tag, payload, bytes))
        return true;
    const tern_header_t header = {tern_context_key(context, tag), (uint32_t)context->id,
                                  TERN_WHOLE};
    if (TERN_UNLIKELY(!peer->endpoint->send(peer->endpoint, header, payload, bytes)))
        return false;
    tern_send_account(peer, bytes, tern_charge(bytes));
    return true;
}

/* The operation's key comes from tern_context_key. A synchronous send finishes only once matched.
 */
void tern_send_start(tern_context_t *context, tern_op_t *op, int rank, bool synchronous);

/* The send finishes as cancelled if no receive has matched it and it has not been sent eagerly. */
void tern_send_cancel(tern_op_t *op);

/* The rest is for the engine. */

void tern_sends_init(tern_peer_t *peer);
/* Counts what it sends, and returns false if something is left. */
bool tern_sends_flush(tern_peer_t *peer, int *sent);
void tern_sends_fail(tern_peer_t *peer);

/* Puts a send whose envelope has left where it now belongs: in the stream queue, finished, or
 * neither. */
void tern_send_advance(tern_op_t *op);

void tern_send_on_accept(tern_peer_t *peer, tern_header_t header, const void *body, size_t bytes);
void tern_send_on_release(tern_peer_t *peer, uint32_t transfer);
void tern_send_on_retracted(tern_peer_t *peer, uint32_t transfer);

#endif
