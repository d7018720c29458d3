#include "ompi/engine/direct.h"

#include "ompi/engine/inbound.h"
#include "ompi/engine/send.h"
#include "opal/runtime/clock.h"

#include <string.h>

enum {
    DIRECTS_PER_SLAB = 256,
    STARTS_PER_FLUSH = 8,
    QUIET_POLLS = 256,
    PAGE_BYTES = 4096
};

/* A sender that has been asked for payload and says nothing for this long is taken to be away. */
#define AWAY_NS (100 * TERN_MICROSECOND)

void tern_directs_init(tern_lane_t *lane)
{
    const tern_free_list_config_t config = {
        .item_bytes = sizeof(tern_direct_t),
        .initial = DIRECTS_PER_SLAB,
        .increment = DIRECTS_PER_SLAB,
        .maximum = SIZE_MAX,
    };
    tern_free_list_init(&lane->directs, &config);
}

static tern_port_t *port_of(const tern_peer_t *peer)
{
    return peer->endpoint->port;
}

static bool is_worth_it(const tern_peer_t *peer, uint64_t bytes)
{
    return port_of(peer)->rma && bytes >= port_of(peer)->rma->min_bytes;
}

static tern_direct_t *create(tern_peer_t *peer, tern_op_t *op)
{
    tern_direct_t *direct = tern_free_list_get(&peer->lane->directs);
    if (!direct)
        return NULL;
    memset(direct, 0, offsetof(tern_direct_t, rma));
    tern_list_init(&direct->link);
    direct->peer = peer;
    direct->op = op;
    return direct;
}

void tern_direct_destroy(tern_direct_t *direct)
{
    if (!direct)
        return;
    direct->op = NULL;
    tern_list_detach(&direct->link);
    if (direct->in_flight)
        return;
    tern_port_t *port = port_of(direct->peer);
    if (direct->region)
        port->rma->withdraw(port, direct->region);
    tern_free_list_put(&direct->peer->lane->directs, direct);
}

static bool expose(tern_direct_t *direct, size_t bytes, unsigned access)
{
    tern_port_t *port = port_of(direct->peer);
    if (!direct->region && !direct->op->layout) {
        direct->region =
            port->rma->expose(port, direct->op->base, bytes, access, &direct->own.remote);
        memcpy(direct->own.transport, port->transport,
               strnlen(port->transport, sizeof direct->own.transport));
    }
    return direct->region != NULL;
}

/* The two ends may have chosen different transports for their two directions. */
static bool is_usable(const tern_peer_t *peer, const tern_exposure_t *exposure)
{
    return port_of(peer)->rma &&
           strncmp(exposure->transport, port_of(peer)->transport, sizeof exposure->transport) == 0;
}

tern_direct_t *tern_direct_expose(tern_op_t *send)
{
    tern_direct_t *direct = !send->layout && is_worth_it(send->send.peer, send->bytes)
                                ? create(send->send.peer, send)
                                : NULL;
    if (direct && expose(direct, send->bytes, TERN_PEERS_READ))
        return direct;
    tern_direct_destroy(direct);
    return NULL;
}

tern_direct_t *tern_direct_note(tern_peer_t *peer, const tern_exposure_t *source)
{
    tern_direct_t *direct = is_usable(peer, source) ? create(peer, NULL) : NULL;
    if (direct) {
        direct->other = *source;
        direct->other_exposed = true;
    }
    return direct;
}

static void go_on(tern_direct_t *direct)
{
    direct->moving = true;
    tern_list_detach(&direct->link);
    tern_list_append(&direct->peer->directs, &direct->link);
    tern_peer_mark_busy(direct->peer);
}

static void watch(tern_direct_t *direct, bool first)
{
    tern_peer_t *peer = direct->peer;

    tern_list_append(first ? peer->watched.next : &peer->watched, &direct->link);
    tern_peer_mark_busy(peer);
}

/* Returns the operation, or NULL if it has failed meanwhile. */
static tern_op_t *land(tern_direct_t *direct)
{
    tern_op_t *op = direct->op;
    direct->in_flight = false;
    direct->moving = false;
    direct->peer->lane->pieces++;
    if (!op)
        tern_direct_destroy(direct);
    return op;
}

static void ask_for(const tern_op_t *receive, uint64_t bytes, const tern_exposure_t *target)
{
    tern_peer_notify(receive->inbound.peer,
                     (tern_header_t){bytes, receive->inbound.transfer, TERN_ACCEPT}, target);
}

static void got(tern_rma_t *rma, bool succeeded)
{
    tern_direct_t *direct = TERN_CONTAINER(rma, tern_direct_t, rma);
    tern_op_t *op = land(direct);
    if (!op)
        return;
    tern_inbound_t *inbound = &op->inbound;
    const bool watched = direct->border == inbound->total_bytes;
    if (succeeded)
        inbound->needed_bytes -= rma->bytes;
    if (succeeded && watched)
        watch(direct, true);
    else if (succeeded && inbound->needed_bytes > direct->border)
        go_on(direct);
    else if (!succeeded && !watched)
        ask_for(op, inbound->total_bytes, NULL);
    tern_inbound_settle(inbound);
}

static void prepare_get(tern_direct_t *direct, size_t max_bytes)
{
    const tern_inbound_t *inbound = &direct->op->inbound;
    const uint64_t floor = direct->border < inbound->needed_bytes ? direct->border : 0;
    direct->rma.kind = TERN_GET;
    direct->rma.bytes = tern_min(inbound->needed_bytes - floor, max_bytes);
    direct->rma.local = direct->op->base + inbound->needed_bytes - direct->rma.bytes;
    direct->rma.done = got;
}

static tern_route_t choose_route(const tern_direct_t *direct, uint64_t bytes)
{
    const tern_peer_t *peer = direct->peer;
    const tern_rma_ops_t *ops = port_of(peer)->rma;
    const tern_route_t route =
        ops->route
            ? ops->route(peer->endpoint, direct->other_exposed ? &direct->other.remote : NULL,
                         &direct->own.remote, bytes, !peer->lane->unattended)
            : TERN_BY_GET;
    return direct->other_exposed || route == TERN_BY_MESSAGES ? route : TERN_BY_PUT;
}

void tern_direct_accept(tern_op_t *receive)
{
    tern_inbound_t *inbound = &receive->inbound;
    const uint64_t total = inbound->total_bytes;
    const bool possible = !receive->layout && total <= receive->bytes &&
                          inbound->lead_bytes < total && is_worth_it(inbound->peer, total);
    if (possible && !inbound->direct)
        inbound->direct = create(inbound->peer, receive);
    tern_direct_t *direct = possible ? inbound->direct : NULL;
    if (direct)
        direct->op = receive;
    /* A get needs no access for the peer, but a transport that routes may choose a put. */
    if (!direct ||
        !expose(direct, total,
                direct->other_exposed && !port_of(direct->peer)->rma->route ? 0
                                                                            : TERN_PEERS_WRITE)) {
        ask_for(receive, total, NULL);
        return;
    }

    const tern_route_t route = choose_route(direct, total);
    direct->border = route == TERN_BY_GET    ? inbound->lead_bytes
                     : route == TERN_BY_BOTH ? total / 2 / PAGE_BYTES * PAGE_BYTES
                                             : total;
    if (route != TERN_BY_GET)
        ask_for(receive, direct->border, route == TERN_BY_MESSAGES ? NULL : &direct->own);
    if (direct->border < total)
        go_on(direct);
    else if (route == TERN_BY_MESSAGES && direct->other_exposed)
        watch(direct, false);
}

static void was_put(tern_rma_t *rma, bool succeeded)
{
    tern_direct_t *direct = TERN_CONTAINER(rma, tern_direct_t, rma);
    tern_op_t *op = land(direct);
    if (!op)
        return;
    if (!succeeded && op->layout) {
        /* What was packed for it cannot be packed again. */
        tern_lane_fail(direct->peer->lane, TERN_UNREACHABLE,
                       "%s could not write to rank %u's memory", port_of(direct->peer)->transport,
                       tern_name_rank(&direct->peer->name));
        return;
    }
    if (succeeded)
        op->send.sent_bytes += rma->bytes;
    if (succeeded && op->send.sent_bytes < direct->border) {
        go_on(direct);
        return;
    }
    tern_peer_notify(direct->peer,
                     (tern_header_t){op->send.sent_bytes, op->send.transfer, TERN_PLACED}, NULL);
    tern_send_advance(op);
}

static void fill(tern_rma_t *rma, void *to, size_t bytes)
{
    const tern_op_t *op = TERN_CONTAINER(rma, tern_direct_t, rma)->op;
    if (!op)
        memset(to, 0, bytes);
    else if (op->layout)
        op->layout->pack(op->layout, to, bytes);
    else
        memcpy(to, rma->local, bytes);
    rma->local += bytes;
}

static void prepare_put(tern_direct_t *direct, size_t max_bytes)
{
    const tern_op_t *op = direct->op;
    direct->rma.kind = TERN_PUT;
    direct->rma.bytes = tern_min(direct->border - op->send.sent_bytes, max_bytes);
    direct->rma.local = op->base + op->send.sent_bytes;
    direct->rma.fill = fill;
    direct->rma.done = was_put;
}

void tern_direct_put(tern_op_t *send, uint64_t bytes, const tern_exposure_t *target)
{
    tern_peer_t *peer = send->send.peer;
    if (send->send.sent_bytes >= bytes || !is_usable(peer, target) ||
        tern_direct_is_moving(send->send.direct))
        return;
    if (!send->send.direct)
        send->send.direct = create(peer, send);
    tern_direct_t *direct = send->send.direct;
    if (direct && (expose(direct, send->bytes, 0) || port_of(peer)->rma->stages)) {
        direct->other = *target;
        direct->border = bytes;
        go_on(direct);
    }
}

/* False when the port is full. */
static bool start(tern_direct_t *direct)
{
    tern_peer_t *peer = direct->peer;
    const tern_rma_ops_t *ops = port_of(peer)->rma;
    (direct->op->state == TERN_RECEIVING ? prepare_get : prepare_put)(direct, ops->max_bytes);
    direct->rma.region = direct->region;
    direct->rma.remote = direct->other.remote;
    direct->rma.remote.address += (uint64_t)(direct->rma.local - direct->op->base);

    tern_list_detach(&direct->link);
    direct->in_flight = true;
    if (ops->start(peer->endpoint, &direct->rma))
        return true;
    direct->in_flight = false;
    tern_list_append(peer->directs.next, &direct->link);
    return false;
}

static bool sender_is_away(tern_peer_t *peer)
{
    /* The clock would slow the polls that wait for the next piece. */
    if (peer->quiet_polls < QUIET_POLLS) {
        peer->quiet_polls++;
        peer->heard_ns = 0;
        return false;
    }
    const uint64_t now_ns = tern_now_ns();
    if (!peer->heard_ns)
        peer->heard_ns = now_ns;
    return now_ns - peer->heard_ns >= AWAY_NS;
}

void tern_directs_flush(tern_peer_t *peer, int *started)
{
    if (!tern_list_is_empty(&peer->watched) && tern_list_is_empty(&peer->directs) &&
        sender_is_away(peer))
        go_on(TERN_CONTAINER(peer->watched.next, tern_direct_t, link));
    for (int starts = 0; !tern_list_is_empty(&peer->directs); starts++, ++*started)
        if (starts == STARTS_PER_FLUSH ||
            !start(TERN_CONTAINER(peer->directs.next, tern_direct_t, link)))
            return;
}
