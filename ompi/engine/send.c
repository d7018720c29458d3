#include "ompi/engine/send.h"

#include "ompi/engine/direct.h"
#include "opal/class/copy.h"

enum {
    /* One flush sends no more, so that receiving and other peers get their turn. */
    PIECES_PER_FLUSH = 8,
};

/* The longest payload that is always sent as one TERN_WHOLE. */
static size_t whole_limit(const tern_peer_t *peer)
{
    const tern_port_limits_t *limits = tern_peer_limits(peer);
    return tern_min(tern_min(limits->eager_bytes, limits->piece_bytes), limits->max_message_bytes);
}

static size_t largest_piece(const tern_op_t *op)
{
    const tern_port_limits_t *limits = tern_peer_limits(op->send.peer);
    /* What comes from main memory flows better in pieces that fit the first cache. */
    const bool distant = 2 * op->bytes >= op->send.peer->lane->uncached_bytes;
    const size_t bytes = distant ? tern_min(2 * limits->piece_bytes, limits->max_message_bytes)
                                 : limits->max_message_bytes;
    return tern_max(bytes & ~(size_t)(TERN_CACHE_PAIR - 1), TERN_MIN_MESSAGE_BYTES);
}

/* Small pieces let the receiver start sooner, and large ones cost less. So they grow as the sender
 * gets ahead, and are large from the start behind another message. */
static size_t next_piece(const tern_op_t *op)
{
    const size_t largest = largest_piece(op);
    const size_t grown = (size_t)1 << tern_log2_ceil(op->send.sent_bytes / 4 + 1);
    return op->send.follows
               ? largest
               : tern_min(tern_max(grown, tern_max(tern_peer_limits(op->send.peer)->piece_bytes,
                                                   TERN_MIN_MESSAGE_BYTES)),
                          largest);
}

static bool follows_another(tern_peer_t *peer)
{
    const unsigned polls = atomic_load_explicit(&peer->lane->polls, memory_order_relaxed);
    const bool follows = peer->sent_at_poll == polls || !tern_list_is_empty(&peer->streams);
    peer->sent_at_poll = polls;
    return follows;
}

void tern_sends_init(tern_peer_t *peer)
{
    tern_list_init(&peer->envelopes);
    tern_list_init(&peer->streams);
    peer->at_once_below = whole_limit(peer) + 1;
}

static void pack(tern_op_t *op, void *to, size_t bytes)
{
    if (op->layout)
        op->layout->pack(op->layout, to, bytes);
    else if (bytes)
        tern_copy_outward(to, op->base + op->send.sent_bytes, bytes, false);
    op->send.sent_bytes += bytes;
}

/* Sends the next `bytes` of payload in one message, if they are one block and there is room. */
static bool send_block(tern_op_t *op, tern_header_t header, size_t bytes)
{
    tern_endpoint_t *endpoint = op->send.peer->endpoint;
    if (op->layout ||
        !endpoint->send(endpoint, header, bytes ? op->base + op->send.sent_bytes : NULL, bytes))
        return false;
    op->send.sent_bytes += bytes;
    return true;
}

static tern_header_t envelope(const tern_op_t *op, tern_handler_t handler)
{
    return (tern_header_t){op->match.key, op->send.context_id, handler};
}

static tern_offer_t plan_offer(const tern_op_t *op)
{
    const tern_peer_t *peer = op->send.peer;
    const tern_port_limits_t *limits = tern_peer_limits(peer);
    const bool short_enough = op->bytes <= tern_min(limits->eager_bytes, TERN_MAX_LEAD_BYTES);
    tern_offer_t offer = {.total_bytes = op->bytes, .kind = TERN_OFFER_RENDEZVOUS};

    if (short_enough && !op->send.synchronous)
        offer.kind = peer->credit > 0 ? TERN_OFFER_EAGER : TERN_OFFER_HELD;
    if (peer->credit > 0 && short_enough)
        offer.lead_bytes = op->bytes;
    else if (peer->credit > 0 && !peer->offered.count && tern_list_is_empty(&peer->streams))
        /* Nothing else would fill the wait for the answer. */
        offer.lead_bytes = tern_min(tern_min(limits->lead_bytes, TERN_MAX_LEAD_BYTES), op->bytes);
    return offer;
}

/* Its link is detached, or in one of its peer's queues. */
static void finish(tern_op_t *op, tern_op_state_t outcome)
{
    tern_list_remove(&op->match.link);
    tern_direct_destroy(op->send.direct);
    tern_lane_finish(op->send.peer->lane, op, outcome);
}

void tern_send_advance(tern_op_t *op)
{
    tern_peer_t *peer = op->send.peer;
    const bool putting = tern_direct_is_moving(op->send.direct);
    if (op->send.sent_bytes < op->send.allowed_bytes && !putting) {
        tern_list_enrol(&peer->streams, &op->match.link);
        tern_peer_mark_busy(peer);
    } else if (op->state == TERN_SENDING && !putting) {
        if (op->send.direct)
            tern_map_remove(&peer->offered, op->send.transfer);
        finish(op, TERN_DONE);
    } else {
        tern_list_detach(&op->match.link);
    }
}

static void envelope_left(tern_op_t *op, tern_op_state_t state, size_t lead_bytes, int64_t charge)
{
    tern_send_account(op->send.peer, op->bytes, charge);
    tern_list_detach(&op->match.link);
    op->state = state;
    op->send.allowed_bytes = lead_bytes;
    tern_send_advance(op);
}

/* Writes an offer into reserved room, with its exposure or as much of its lead as fits. */
static void commit_offer(tern_op_t *op, tern_offer_t offer, char *room, size_t room_bytes)
{
    tern_peer_t *peer = op->send.peer;
    do
        offer.transfer = ++peer->last_transfer;
    while (tern_map_get(&peer->offered, offer.transfer));
    op->send.transfer = offer.transfer;
    if (offer.kind != TERN_OFFER_EAGER)
        tern_map_put(&peer->offered, offer.transfer, op);

    if (op->send.exposed)
        memcpy(room, &op->send.direct->own, sizeof(tern_exposure_t));
    else
        pack(op, room, room_bytes - sizeof offer);
    /* At the end, so that the payload keeps the room's alignment. */
    memcpy(room + room_bytes - sizeof offer, &offer, sizeof offer);
    peer->endpoint->commit(peer->endpoint, envelope(op, TERN_OFFER), room_bytes);
    envelope_left(op, offer.kind == TERN_OFFER_EAGER ? TERN_SENDING : TERN_OFFERED,
                  offer.lead_bytes, offer.lead_bytes ? tern_charge(offer.lead_bytes) : 0);
}

static bool send_whole(tern_op_t *op, tern_offer_t fallback)
{
    tern_endpoint_t *endpoint = op->send.peer->endpoint;
    if (!send_block(op, envelope(op, TERN_WHOLE), op->bytes)) {
        size_t granted = op->bytes;
        char *room = endpoint->reserve(endpoint, &granted);
        if (!room)
            return false;
        if (granted < op->bytes) {
            commit_offer(op, fallback, room, granted);
            return true;
        }
        pack(op, room, granted);
        endpoint->commit(endpoint, envelope(op, TERN_WHOLE), granted);
    }
    envelope_left(op, TERN_SENDING, op->bytes, tern_charge(op->bytes));
    return true;
}

/* False when the transport is full. */
static bool send_envelope(tern_op_t *op)
{
    tern_peer_t *peer = op->send.peer;
    tern_offer_t offer = plan_offer(op);
    if (offer.kind == TERN_OFFER_EAGER && op->bytes <= next_piece(op))
        return send_whole(op, offer);

    if (offer.kind != TERN_OFFER_EAGER && !tern_map_reserve(&peer->offered)) {
        tern_lane_fail(peer->lane, TERN_NO_MEMORY, "out of memory for a send to rank %u",
                       tern_name_rank(&peer->name));
        return false;
    }
    size_t granted = tern_min(tern_min(offer.lead_bytes, next_piece(op)) + sizeof offer,
                              tern_peer_limits(peer)->max_message_bytes);
    if (offer.kind == TERN_OFFER_RENDEZVOUS && offer.lead_bytes < op->bytes && !op->send.direct)
        op->send.direct = tern_direct_expose(op);
    if (op->send.direct) {
        op->send.exposed = true;
        offer.kind = TERN_OFFER_EXPOSED;
        granted = sizeof offer + sizeof(tern_exposure_t);
    }
    if (offer.lead_bytes)
        peer->endpoint->following_bytes = op->bytes - tern_min(op->bytes, granted - sizeof offer);
    char *room = peer->endpoint->reserve(peer->endpoint, &granted);
    peer->endpoint->following_bytes = 0;
    if (room)
        commit_offer(op, offer, room, granted);
    return room != NULL;
}

static bool send_piece(tern_op_t *op)
{
    tern_endpoint_t *endpoint = op->send.peer->endpoint;
    const tern_header_t header = {op->send.sent_bytes, op->send.transfer, TERN_PIECE};
    size_t bytes = tern_min(next_piece(op), op->send.allowed_bytes - op->send.sent_bytes);
    endpoint->following_bytes = op->bytes - op->send.sent_bytes - bytes;
    const bool sent = send_block(op, header, bytes);
    char *room = sent ? NULL : endpoint->reserve(endpoint, &bytes);
    endpoint->following_bytes = 0;
    if (room) {
        pack(op, room, bytes);
        endpoint->commit(endpoint, header, bytes);
    } else if (!sent) {
        return false;
    }
    op->send.peer->lane->pieces++;
    tern_send_advance(op);
    return true;
}

static bool flush_envelopes(tern_peer_t *peer, int *sent)
{
    for (; !tern_list_is_empty(&peer->envelopes); ++*sent)
        if (!send_envelope(tern_op_at(peer->envelopes.next)))
            return false;
    peer->at_once_below = whole_limit(peer) + 1;
    return true;
}

static bool flush_streams(tern_peer_t *peer, int *sent)
{
    for (int pieces = 0; !tern_list_is_empty(&peer->streams); pieces++, ++*sent)
        if (pieces == PIECES_PER_FLUSH || !send_piece(tern_op_at(peer->streams.next)))
            return false;
    return true;
}

bool tern_sends_flush(tern_peer_t *peer, int *sent)
{
    return flush_envelopes(peer, sent) && flush_streams(peer, sent);
}

void tern_send_start(tern_context_t *context, tern_op_t *op, int rank, bool synchronous)
{
    tern_lane_t *lane = context->lane;
    tern_peer_t *peer = lane->failure ? NULL : tern_context_reach(context, rank);
    /* A rank that only sends has had no reason to look for the credit that came back. */
    if (peer && peer->credit <= 0)
        tern_lane_progress(lane);
    if (TERN_UNLIKELY(!peer || lane->failure)) {
        tern_lane_finish(lane, op, lane->failure ? lane->failure : TERN_UNREACHABLE);
        return;
    }
    op->state = TERN_QUEUED;
    op->send.peer = peer;
    op->send.sent_bytes = 0;
    op->send.direct = NULL;
    op->send.exposed = false;
    op->send.context_id = (uint32_t)context->id;
    op->send.synchronous = synchronous;
    op->send.follows = follows_another(peer);
    tern_list_append(&peer->envelopes, &op->match.link);
    peer->at_once_below = 0;
    tern_peer_flush(peer);
}

void tern_send_cancel(tern_op_t *op)
{
    if (op->state == TERN_QUEUED) {
        finish(op, TERN_CANCELLED);
    } else if (op->state == TERN_OFFERED) {
        tern_peer_notify(op->send.peer,
                         (tern_header_t){.id = op->send.transfer, .handler = TERN_RETRACT}, NULL);
        tern_peer_flush(op->send.peer);
    }
}

/* The send that an answer is for. NULL, with the lane failed, if none can have that answer. */
static tern_op_t *answered(tern_peer_t *peer, uint32_t transfer, bool may_be_putting)
{
    tern_op_t *op = tern_map_get(&peer->offered, transfer);
    if (op && op->state == TERN_OFFERED &&
        (may_be_putting || !tern_direct_is_moving(op->send.direct)))
        return op;
    tern_peer_reject(peer, "an answer to no offer");
    return NULL;
}

void tern_send_on_accept(tern_peer_t *peer, tern_header_t header, const void *body, size_t bytes)
{
    tern_op_t *op = answered(peer, header.id, true);
    if (!op)
        return;
    op->send.allowed_bytes =
        op->send.exposed ? tern_clamp(header.word, op->send.allowed_bytes, op->bytes) : op->bytes;
    if (bytes == sizeof(tern_exposure_t)) {
        tern_exposure_t target;
        memcpy(&target, body, sizeof target);
        tern_direct_put(op, tern_min(header.word, op->bytes), &target);
    }
    if (!op->send.exposed)
        op->state = TERN_SENDING;
    if (!op->send.direct)
        tern_map_remove(&peer->offered, header.id);
    tern_send_advance(op);
}

static void end_offer(tern_peer_t *peer, uint32_t transfer, tern_op_state_t outcome)
{
    tern_op_t *op = answered(peer, transfer, false);
    if (op) {
        tern_map_remove(&peer->offered, transfer);
        finish(op, outcome);
    }
}

void tern_send_on_release(tern_peer_t *peer, uint32_t transfer)
{
    end_offer(peer, transfer, TERN_DONE);
}

void tern_send_on_retracted(tern_peer_t *peer, uint32_t transfer)
{
    const tern_op_t *op = tern_map_get(&peer->offered, transfer);
    if (op && op->state == TERN_OFFERED)
        end_offer(peer, transfer, TERN_CANCELLED);
}

void tern_sends_fail(tern_peer_t *peer)
{
    const tern_op_state_t error = peer->lane->failure;
    peer->at_once_below = 0;
    TERN_MAP_EACH (slot, &peer->offered)
        finish(slot->value, error);
    tern_map_clear(&peer->offered);
    TERN_LIST_EACH (link, &peer->envelopes)
        finish(tern_op_at(link), error);
    TERN_LIST_EACH (link, &peer->streams)
        finish(tern_op_at(link), error);
}
