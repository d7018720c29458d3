#include "ompi/engine/deliver.h"

#include "ompi/engine/direct.h"
#include "ompi/engine/flow.h"
#include "ompi/engine/inbound.h"
#include "ompi/engine/send.h"

/* The queues for an envelope from the wire, or NULL if it cannot be taken. */
static tern_queues_t *queues_for(tern_peer_t *peer, tern_header_t header)
{
    if (TERN_UNLIKELY(tern_key_source(header.word) < 0 || tern_key_tag(header.word) == TERN_ANY)) {
        tern_peer_reject(peer, "an envelope with a wildcard");
        return NULL;
    }
    tern_lane_t *lane = peer->lane;
    if (lane->latest_context->id != header.id) {
        tern_context_t *context = tern_context_find(lane, header.id);
        if (!context)
            return NULL;
        lane->latest_context = context;
    }
    return tern_context_queues(lane->latest_context, header.word);
}

static tern_op_t *take_receive(tern_queues_t *queues, uint64_t key)
{
    tern_posted_t *posted =
        tern_posted_is_empty(&queues->posted) ? NULL : tern_posted_take(&queues->posted, key);
    if (!posted)
        return NULL;
    posted->key = key;
    return TERN_CONTAINER(posted, tern_op_t, match);
}

/* Returns the hint for tern_deliver. */
static bool on_whole(tern_peer_t *peer, tern_header_t header, const void *body, size_t bytes)
{
    tern_queues_t *queues = queues_for(peer, header);
    if (!queues)
        return true;
    tern_op_t *op = take_receive(queues, header.word);
    if (op) {
        tern_op_store(op, 0, body, bytes);
        tern_op_received(peer->lane, op, bytes);
        tern_flow_return(peer, tern_charge(bytes));
        return !tern_posted_is_empty(&queues->posted);
    }
    if (!tern_fragment_store_compact(peer, queues, header.word, body, bytes)) {
        tern_fragment_t *fragment = tern_fragment_create(peer, queues, header.word, bytes, bytes);
        if (fragment)
            tern_inbound_store(&fragment->inbound, body, bytes);
    }
    tern_flow_return_if_room(peer, tern_charge(bytes));
    return true;
}

static bool is_sound(const tern_offer_t *offer, size_t enclosed_bytes)
{
    if (offer->lead_bytes > offer->total_bytes || offer->lead_bytes > TERN_MAX_LEAD_BYTES)
        return false;
    switch (offer->kind) {
    case TERN_OFFER_EXPOSED:
        return enclosed_bytes == sizeof(tern_exposure_t);
    case TERN_OFFER_HELD:
        return !enclosed_bytes && !offer->lead_bytes && offer->total_bytes <= TERN_MAX_LEAD_BYTES;
    case TERN_OFFER_EAGER:
        return enclosed_bytes <= offer->lead_bytes && offer->lead_bytes == offer->total_bytes;
    default:
        return enclosed_bytes <= offer->lead_bytes;
    }
}

static void on_offer(tern_peer_t *peer, tern_header_t header, const char *body, size_t bytes)
{
    tern_offer_t offer = {0};
    if (bytes >= sizeof offer)
        memcpy(&offer, body + bytes - sizeof offer, sizeof offer);
    if (bytes < sizeof offer || !is_sound(&offer, bytes - sizeof offer) ||
        tern_map_get(&peer->inbound, offer.transfer)) {
        tern_peer_reject(peer, "a malformed offer");
        return;
    }
    tern_queues_t *queues = queues_for(peer, header);
    if (!queues)
        return;

    tern_op_t *op = take_receive(queues, header.word);
    tern_fragment_t *fragment = NULL;
    if (op) {
        op->state = TERN_RECEIVING;
        op->inbound = (tern_inbound_t){
            .peer = peer, .total_bytes = offer.total_bytes, .needed_bytes = offer.total_bytes};
    } else {
        fragment =
            tern_fragment_create(peer, queues, header.word, offer.total_bytes, offer.lead_bytes);
        if (!fragment)
            return;
    }
    tern_inbound_t *inbound = op ? &op->inbound : &fragment->inbound;
    inbound->transfer = offer.transfer;
    inbound->lead_bytes = offer.lead_bytes;
    inbound->unanswered = offer.kind != TERN_OFFER_EAGER;
    inbound->exposed = offer.kind == TERN_OFFER_EXPOSED;
    if (inbound->exposed) {
        tern_exposure_t source;
        memcpy(&source, body, sizeof source);
        inbound->direct = tern_direct_note(peer, &source);
    } else {
        tern_inbound_store(inbound, body, bytes - sizeof offer);
    }

    const int64_t charge = offer.lead_bytes ? tern_charge(offer.lead_bytes) : 0;
    if (op) {
        peer->stalled_ns = 0;
        tern_flow_return(peer, charge);
        tern_inbound_accept(inbound);
        return;
    }
    tern_inbound_settle(inbound);
    tern_flow_return_if_room(peer, charge);
    if (offer.kind == TERN_OFFER_HELD)
        tern_flow_hold(fragment);
}

static void on_credit(tern_peer_t *peer, uint64_t credit)
{
    if (credit > UINT32_MAX || peer->credit > UINT32_MAX)
        tern_peer_reject(peer, "impossible credit");
    else
        peer->credit += (int64_t)credit;
}

static TERN_NOINLINE TERN_FLATTEN bool dispatch(tern_peer_t *peer, tern_header_t header,
                                                const void *body, size_t bytes)
{
    if (TERN_UNLIKELY(peer->lane->failure))
        return true;
    peer->quiet_polls = 0;
    switch (header.handler) {
    case TERN_WHOLE:
        return on_whole(peer, header, body, bytes);
    case TERN_PIECE:
        return tern_inbound_on_piece(peer, header, body, bytes);
    case TERN_OFFER:
        on_offer(peer, header, body, bytes);
        /* An accept should leave before the lead is copied. */
        return tern_list_is_empty(&peer->notices);
    case TERN_ACCEPT:
        tern_send_on_accept(peer, header, body, bytes);
        return true;
    case TERN_PLACED:
        tern_inbound_on_placed(peer, header);
        return true;
    case TERN_RELEASE:
        tern_send_on_release(peer, header.id);
        return false;
    case TERN_RETRACT:
        tern_inbound_on_retract(peer, header.id);
        return true;
    case TERN_RETRACTED:
        tern_send_on_retracted(peer, header.id);
        return true;
    case TERN_CREDIT:
        on_credit(peer, header.word);
        return true;
    case TERN_FAILED:
        peer->knows_of_failure = true;
        tern_lane_fail(peer->lane, TERN_UNREACHABLE, "rank %u has failed; its own message says why",
                       tern_name_rank(&peer->name));
        return true;
    default:
        tern_peer_reject(peer, "a message of unknown kind");
        return true;
    }
}

/* The common case: a short message for the oldest receive, which is one block and has room. Returns
 * that receive, filled but still queued, or NULL. */
TERN_INLINE tern_op_t *fill_oldest(tern_posted_t *oldest, uint64_t key, const void *body,
                                   size_t bytes)
{
    tern_op_t *op = TERN_CONTAINER(oldest, tern_op_t, match);
    if (TERN_UNLIKELY(!tern_key_matches(oldest->key, key) || op->layout || bytes > op->bytes))
        return NULL;
    oldest->key = key;
    op->bytes = bytes;
    tern_copy_small(op->base, body, bytes);
    return op;
}

bool tern_deliver(void *owner, tern_header_t header, const void *body, size_t bytes)
{
    tern_peer_t *peer = owner;
    tern_lane_t *lane = peer->lane;
    tern_context_t *context = lane->latest_context;
    _Static_assert(TERN_WHOLE == 0, "one comparison tests the handler and the context");
    if (TERN_UNLIKELY(((uint64_t)header.handler << 32 | header.id) != context->id ||
                      bytes > TERN_SMALL_COPY_BYTES))
        return dispatch(peer, header, body, bytes);

    tern_posted_queue_t *queue = &tern_context_queues(context, header.word)->posted;
    tern_posted_t *oldest = tern_posted_oldest(queue);
    tern_op_t *op = oldest ? fill_oldest(oldest, header.word, body, bytes) : NULL;
    if (TERN_UNLIKELY(!op))
        return dispatch(peer, header, body, bytes);
    tern_posted_drop_before(queue, oldest->link.next);
    tern_lane_finish(lane, op, TERN_DONE);
    tern_flow_return(peer, tern_charge(bytes));
    return !tern_list_is_empty(&queue->recent);
}

static uint64_t empty_whole_control(const tern_context_t *context)
{
    return tern_record_control((uint32_t)context->id, TERN_WHOLE, 0, 0);
}

/* The size of a plain record that holds a TERN_WHOLE for the context. For any other it is huge. */
static size_t whole_record_bytes(char *record, uint64_t empty_control)
{
    const uint64_t difference = tern_record_peek(record) ^ empty_control;
    return difference >> TERN_RECORD_SIZE_SHIFT | difference << (64 - TERN_RECORD_SIZE_SHIFT);
}

/* In a deep queue each match waits for memory twice. Going over several messages in stages lets
 * those waits overlap. */
static TERN_NOINLINE char *deliver_out_of_order(tern_peer_t *peer, char *next, const char *bound,
                                                bool *go_on)
{
    tern_context_t *context = peer->lane->latest_context;
    const tern_posted_queue_t *queue = &context->queues[0].posted;
    const uint64_t empty_control = empty_whole_control(context);
    struct {
        const tern_record_t *record;
        size_t bytes;
    } staged[16];
    size_t count = 0;
    for (size_t bytes; count < TERN_COUNT(staged) && next < bound &&
                       (bytes = whole_record_bytes(next, empty_control)) <= TERN_SMALL_COPY_BYTES;
         count++) {
        staged[count].record = (tern_record_t *)next;
        staged[count].bytes = bytes;
        tern_posted_prefetch_place(queue, staged[count].record->word);
        next = tern_record_end(next, bytes);
    }
    for (size_t i = 0; i < count; i++) {
        const char *guess = (char *)tern_posted_guess(queue, staged[i].record->word);
        /* The operation, and what its host keeps just before it. */
        for (int line = -2; guess && line <= 1; line++)
            __builtin_prefetch(guess + (ptrdiff_t)line * TERN_CACHE_LINE, 1);
    }
    for (size_t i = 0; i < count; i++)
        *go_on = dispatch(
            peer, (tern_header_t){staged[i].record->word, (uint32_t)context->id, TERN_WHOLE},
            staged[i].record->body, staged[i].bytes);
    return next;
}

/* The common case again, with the queue, the finished chain and the credit updated once for all. */
char *tern_deliver_records(void *owner, char *first, const char *bound, bool *go_on)
{
    tern_peer_t *peer = owner;
    tern_lane_t *lane = peer->lane;
    tern_context_t *context = lane->latest_context;
    /* No wildcard matches Open MPI's own tags, which is checked below. */
    tern_posted_queue_t *queue = &context->queues[0].posted;
    tern_posted_t *oldest = context != &tern_no_context ? tern_posted_oldest(queue) : NULL;
    if (!oldest)
        return queue->index.count ? deliver_out_of_order(peer, first, bound, go_on) : first;

    const uint64_t empty_control = empty_whole_control(context);
    tern_op_t **tail = lane->finished_tail;
    tern_link_t *link = &oldest->link;
    char *next = first;
    int64_t charge = 0;
    do {
        const size_t bytes = whole_record_bytes(next, empty_control);
        if (TERN_UNLIKELY(bytes > TERN_SMALL_COPY_BYTES))
            break;
        const tern_record_t *record = (tern_record_t *)next;
        const uint64_t key = record->word;
        __builtin_prefetch(next + TERN_READ_AHEAD_BYTES);
        tern_op_t *op =
            tern_key_tag(key) < 0
                ? NULL
                : fill_oldest(TERN_CONTAINER(link, tern_posted_t, link), key, record->body, bytes);
        if (TERN_UNLIKELY(!op))
            break;
        op->state = TERN_DONE;
        *tail = op;
        tail = &op->next_finished;
        charge += tern_charge(bytes);
        link = link->next;
        next = tern_record_end(next, bytes);
    } while (link != &queue->recent && next < bound);

    *tail = NULL;
    lane->finished_tail = tail;
    tern_posted_drop_before(queue, link);
    tern_flow_return(peer, charge);
    *go_on = link != &queue->recent;
    return next;
}
